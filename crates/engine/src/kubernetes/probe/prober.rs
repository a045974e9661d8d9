//! Runs the probes of one run, each under a lease on its nodes.

use std::time::Duration;

use futures::future::join_all;
use gpugate_checks::probe::{Image, Obstacle, Outcome, Probe};
use gpugate_input::random_id;
use gpugate_model::{
    object::{Node, Object, Pod},
    policy::ProbeSpec,
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    job::{Jobs, obstacle},
    manifest::{self, JOB, Template},
    tester::Tester,
};
use crate::{
    kubernetes::{
        api::{Access, Api},
        error::ApiError,
        lease::{Attempt, Lease},
    },
    runner::{ProbeResult, Runner},
};

const NEEDED_ACCESS: [Access; 5] = [
    ("create", "batch", "jobs"),
    ("delete", "batch", "jobs"),
    ("list", "", "pods"),
    ("watch", "", "pods"),
    ("get", "", "pods/log"),
];

/// How long a killed tester keeps others from a node.
const LEASE_DURATION: Duration = Duration::from_secs(20);
/// How many leases are written, and nodes read, at once. A process on macOS may have only 256 open files.
const MAX_CONCURRENT_REQUESTS: usize = 32;

/// Runs the probes of one run, in one namespace.
pub struct Prober {
    jobs: Jobs,
    /// For what a whole fleet asks at one moment: the leases of a group test, and the reads that end the windows.
    limited: Api,
    /// What keeps every probe from running.
    obstacle: Option<(Obstacle, String)>,
}

impl Prober {
    /// Finds out, before anything is changed, whether probes will be allowed to run on a node like `sample`.
    pub async fn new(api: &Api, tester: Tester, settings: ProbeSpec, sample: &Node) -> Result<Self, ApiError> {
        let namespace = settings.namespace.clone().unwrap_or_else(|| api.default_namespace().to_owned());
        let mut template = Template { run: random_id(), tester, settings, never_preempts: true };
        let obstacle = match api.forbidden(&NEEDED_ACCESS, Some(&namespace)).await?.as_slice() {
            [] => dry_run(api, &namespace, &mut template, sample).await?,
            missing => {
                Some((Obstacle::Forbidden, format!("in namespace {namespace} you may not: {}", missing.join(", "))))
            }
        };
        Ok(Self {
            jobs: Jobs::new(api, namespace, template),
            limited: api.limited_to(MAX_CONCURRENT_REQUESTS),
            obstacle,
        })
    }

    /// Deletes every Job and lease of `tester` in `namespace`.
    pub async fn remove_leftovers(api: &Api, tester: Tester, namespace: &str) -> Result<(), ApiError> {
        let theirs = format!("{}={}", Tester::LABEL, tester.as_str());
        api.collection(JOB, Some(namespace)).delete_labelled(&theirs).await?;
        api.collection(Lease::KIND, Some(namespace)).delete_labelled(&theirs).await
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &ProbeSpec {
        &self.jobs.template.settings
    }

    /// The namespace of the probe pods.
    pub fn namespace(&self) -> &str {
        &self.jobs.namespace
    }

    /// Whether nothing is known to keep probes from running.
    pub fn can_run(&self) -> bool {
        self.obstacle.is_none()
    }

    /// Deletes the lease on `node`, which a killed run has left. If that fails, the node's next probe takes it over.
    pub(crate) async fn remove_lease(&self, node: &Node) {
        let lease = self.jobs.template.lease(node);
        let leases = self.jobs.api.collection(Lease::KIND, Some(&self.jobs.namespace));
        let _ = leases.delete(lease["name"].as_str().unwrap_or_default(), None).await;
    }

    /// Takes the lease on each of `nodes`, as far as it gets.
    async fn reserve<'a>(&'a self, nodes: &[Node], leases: &mut Vec<Lease<'a>>) -> Result<(), ProbeResult> {
        if let Some((obstacle, why)) = &self.obstacle {
            return Err(ProbeResult::not_run(*obstacle, why));
        }
        // Two group tests of one run can want the same partner.
        let holder = &self.jobs.next_name();
        let acquire = |node| {
            Lease::acquire(&self.limited, &self.jobs.namespace, self.jobs.template.lease(node), holder, LEASE_DURATION)
        };
        let mut reserved = Ok(());
        for (node, attempt) in nodes.iter().zip(join_all(nodes.iter().map(acquire)).await) {
            match attempt {
                Ok(Attempt::Held(lease)) => leases.push(lease),
                // Other testers' pods still keep us waiting, which leaves only a short race.
                Err(error) if error.is_missing_permission() => {}
                Ok(Attempt::Taken) => {
                    let result = ProbeResult::not_run(Obstacle::Contended, "another tester holds its lease");
                    reserved = Err(ProbeResult { culprit: Some(node.name().to_owned()), ..result });
                }
                Err(error) => reserved = Err(ProbeResult::not_run(obstacle(&error), &error.to_string())),
            }
        }
        reserved
    }

    /// Runs a probe that takes no GPU, and so need not wait for other testers.
    pub(crate) async fn run_without_lease(&self, node: &Node, probe: &Probe, cancel: &CancellationToken) -> Outcome {
        match &self.obstacle {
            Some((obstacle, why)) => Outcome::NotRun(*obstacle, why.clone()),
            None => self.jobs.run(std::slice::from_ref(node), probe, None, cancel).await.outcome,
        }
    }
}

impl Runner for Prober {
    /// Each probe is a Job, which is removed when it has ended.
    async fn run(
        &self,
        nodes: &[Node],
        probes: &[Probe],
        limit: Option<Instant>,
        cancel: &CancellationToken,
    ) -> Vec<ProbeResult> {
        let mut leases = Vec::new();
        let results = match self.reserve(nodes, &mut leases).await {
            Ok(()) => {
                let mut jobs =
                    std::pin::pin!(join_all(probes.iter().map(|probe| self.jobs.run(nodes, probe, limit, cancel))));
                // Losing a lease costs a second tester's time at worst, so the probes go on.
                tokio::select! { results = &mut jobs => results, _ = join_all(leases.iter_mut().map(Lease::keep)) => jobs.await }
            }
            Err(result) => vec![result; probes.len()],
        };
        join_all(leases.into_iter().map(Lease::release)).await;
        results
    }

    /// It is a list of one, because `verify` need not have the right to get nodes.
    async fn read_version(&self, node: &Node) -> Option<String> {
        let nodes = self.limited.collection(Node::KIND, None);
        let found = nodes.find(&format!("metadata.name={}", node.name())).await.ok()?;
        Some(found.first()?["metadata"]["resourceVersion"].as_str()?.to_owned())
    }

    async fn clean_up(&self) {
        self.jobs.clean_up().await;
    }
}

/// Submits a probe pod as a dry run, since a Job hides what admission has against its pod.
async fn dry_run(
    api: &Api,
    namespace: &str,
    template: &mut Template,
    node: &Node,
) -> Result<Option<(Obstacle, String)>, ApiError> {
    let pods = api.collection(Pod::KIND, Some(namespace));
    loop {
        let pod = template.plain_pod(
            &format!("gpugate-{}", template.run),
            std::slice::from_ref(node),
            &Image::Cuda.name(&template.settings),
        );
        let Err(error) = pods.try_create(&pod).await else { return Ok(None) };
        if error.is_missing_permission() {
            template.never_preempts = false;
            return Ok(None);
        } else if template.never_preempts && error.to_string().contains(manifest::PRIORITY_CLASS) {
            template.never_preempts = false;
        } else {
            return if error.code().is_some() { Ok(Some((obstacle(&error), error.to_string()))) } else { Err(error) };
        }
    }
}
