//! Running a suite on a live cluster: the part that `verify` and `admit` share.

mod flags;

pub(crate) use self::flags::SuiteFlags;
use std::{collections::BTreeSet, time::Duration};

use gpugate_checks::{cluster, probe::image};
use gpugate_engine::{Event, Interrupts, Options, Prober, Tester, Verification};
use gpugate_model::{
    catalogue::Vendor,
    finding::{Cause, Observation, Status},
    gpus::Gpus,
    object::Node,
    policy::{PolicySpec, ProbeSpec, Suite},
    report::NodeResult,
    snapshot::Snapshot,
    text::{Span, count},
};

use crate::{
    exit::Failure,
    output::note,
    progress::Progress,
    source::{self, Live},
};

/// What a command does about each node before and after its trial.
pub(crate) trait Hooks {
    async fn before(&mut self, _node: &str, _run: &Verification, _progress: &Progress) -> Result<(), Failure> {
        Ok(())
    }

    async fn after(&mut self, _result: &mut NodeResult, _run: &Verification) {}
}

impl Hooks for () {}

/// A run that is ready to begin. Nothing has been changed yet.
pub(crate) struct Prepared {
    pub(crate) live: Live,
    pub(crate) options: Options,
    pub(crate) prober: Option<Prober>,
    probes: ProbeSpec,
}

/// How a run ended.
pub(crate) struct Ended {
    pub(crate) cluster: Snapshot,
    pub(crate) results: Result<Vec<NodeResult>, Failure>,
}

impl Prepared {
    pub(crate) async fn new(
        live: Live,
        options: Options,
        probes: ProbeSpec,
        policy: &PolicySpec,
    ) -> Result<Self, Failure> {
        if options.expect_nodes.is_none() {
            source::check_names(&options.selection, &live.cluster, policy)?;
        }
        let sample = options.selection.gpu_nodes(&live.cluster, policy).next().map(|(node, _)| node.clone());
        let prober = match options.suite {
            Some(Suite::Quick) => None,
            _ => Some(Prober::new(&live.api, Tester::Plugin, probes.clone(), &sample.unwrap_or_default()).await?),
        };
        Ok(Self { live, options, prober, probes })
    }

    /// What the run will take, and for how long.
    pub(crate) fn plan(&self, policy: &PolicySpec) -> Vec<String> {
        let Self { live: Live { cluster, .. }, options, .. } = self;
        let nodes: Vec<(&Node, Gpus)> = options.selection.gpu_nodes(cluster, policy).collect();
        let mut plan = Vec::new();
        if let Some(expected) = options.expect_nodes.filter(|expected| *expected > nodes.len()) {
            plan.push(format!(
                "Waiting up to {} for {}; {} so far.",
                Span(options.timeout),
                count(expected, "GPU node"),
                nodes.len()
            ));
        }
        let Some(prober) = self.prober.as_ref().filter(|_| !nodes.is_empty()) else { return plan };
        let probed = nodes.iter().filter(|(_, gpus)| gpus.vendor == Vendor::Nvidia);
        let taken = probed.map(|(node, gpus)| free_devices(node, gpus, cluster)).fold(0, u32::saturating_add);
        let window = nodes
            .iter()
            .map(|(node, _)| options.settings_for(node, cluster, policy).stability)
            .max()
            .unwrap_or_default();
        plan.push(format!(
            "Testing {}. Probes take {}, usually for under a minute; each node is watched for {}; the run ends within {}.",
            count(nodes.len(), "node"),
            count(taken, "free GPU"),
            Span(window),
            Span(options.timeout),
        ));
        plan.push(format!("Probe pods run in namespace {}, from {}.", prober.namespace(), image(&self.probes)));
        if window + Duration::from_secs(1) > options.timeout {
            plan.push("warning: --timeout leaves no room for the stability window, so no node can pass.".to_owned());
        }
        plan
    }

    /// Runs every trial. Whatever ends the run, Ctrl-C included, its probe pods are removed.
    pub(crate) async fn run(self, policy: &PolicySpec, hooks: &mut impl Hooks) -> Ended {
        let mut interrupts = Interrupts::listen();
        self.plan(policy).into_iter().for_each(note);
        let is_quiet = self.prober.is_none() && self.options.expect_nodes.is_none();
        let (expected, named) = (self.options.expect_nodes.unwrap_or(0), self.options.selection.names.clone());
        let mut run =
            Verification::start(self.live.cluster, self.live.mirror, policy.clone(), self.options, self.prober);
        let mut progress = Progress::new(run.enrolled().max(expected));
        let mut results = Vec::new();
        let ended = loop {
            // Only the wait is interrupted, never a hook's write.
            let event = tokio::select! {
                biased;
                () = interrupts.next() => break Err(Failure::interrupted()),
                event = run.next() => event,
            };
            match event {
                Ok(Some(Event::Enrolled(node))) => {
                    if let Err(failure) = hooks.before(&node, &run, &progress).await {
                        break Err(failure);
                    }
                }
                Ok(Some(Event::Waiting(node, waiting))) => progress.waiting(node, waiting),
                Ok(Some(Event::Finished(mut result))) => {
                    hooks.after(&mut result, &run).await;
                    if !is_quiet {
                        progress.finished(&result);
                    }
                    results.push(*result);
                }
                Ok(None) => break Ok(with_absentees(results, &named)),
                Err(error) => break Err(error.into()),
            }
        };
        drop(progress);
        tokio::select! {
            cluster = run.close() => Ended { cluster, results: ended },
            // Someone who insists gets out at once. The pods expire.
            () = interrupts.next() => Ended { cluster: Snapshot::default(), results: Err(Failure::interrupted()) },
        }
    }
}

/// Adds a result for each node that was named and never came to be tested.
fn with_absentees(mut results: Vec<NodeResult>, named: &BTreeSet<String>) -> Vec<NodeResult> {
    let absent: Vec<&String> = named.iter().filter(|name| results.iter().all(|result| result.name != **name)).collect();
    for name in absent {
        let seen = Observation::new(Cause::NodeMissing, Status::Incomplete, "a node that was named did not appear")
            .evidence("no GPU node of that name matched the selection")
            .remedy("Check its name", "kubectl gpu gpus -o wide");
        results.push(NodeResult { observations: vec![seen], ..NodeResult::new(name, None) });
    }
    results
}

/// The GPUs and MIG devices that probes will take. A node that is still starting counts with what it should have.
fn free_devices(node: &Node, gpus: &Gpus, cluster: &Snapshot) -> u32 {
    if gpus.allocatable() == 0 {
        return gpus.due().unwrap_or(0);
    }
    let free = gpus.offers.iter().map(|offer| {
        offer.allocatable.saturating_sub(offer.used(node.name(), cluster).unwrap_or(0)).min(offer.devices())
    });
    free.fold(0, u32::saturating_add)
}

/// What there is to say about the cluster as a whole, given the `results` of its nodes.
pub(crate) fn cluster_findings(
    cluster: &Snapshot,
    results: &[NodeResult],
    expected: Option<usize>,
) -> Vec<Observation> {
    cluster::node_count(results.iter().filter(|result| result.suite.is_some()).count(), expected)
        .into_iter()
        .chain(cluster::check(cluster))
        .collect()
}
