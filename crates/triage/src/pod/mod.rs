//! Why a GPU pod is Pending or has crashed.

mod pending;
mod pull;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use gpugate_model::{
    finding::{Cause, Detail, Observation, Role, Status},
    host::Host,
    object::{Component, Pod},
    remedy::Remedy,
    snapshot::Snapshot,
    text::shell_word,
};

use crate::{
    Case, TriagedNode,
    observation::{is_only_a_risk, seen_in},
};

pub(crate) use self::pull::failure as pull_failure;

/// Pods that wait come in few kinds. Beyond this many, the scheduler's own words have to do.
const MAX_KINDS_OF_PENDING: usize = 200;

/// What the pods come to.
#[derive(Debug, Default)]
pub(crate) struct Explained {
    /// What is wrong with pods themselves.
    pub(crate) observations: Vec<Observation>,
    /// For each node, the pods that run on it or wait for it.
    pub(crate) sufferers: BTreeMap<String, Vec<Arc<[String]>>>,
    /// The nodes that keep a named pod from running.
    pub(crate) blamed: BTreeSet<String>,
}

/// The pods that were named or, if none was, the GPU work on the nodes in question.
pub(crate) fn in_question<'a>(case: &'a Case, cluster: &'a Snapshot) -> impl Iterator<Item = &'a Pod> {
    let is_work = |pod: &&Pod| pod.spec.wants_gpus() && !pod.is_probe() && Component::of_pod(pod).is_none();
    let is_here = |pod: &&Pod| case.focus.nodes.as_ref().is_none_or(|names| names.contains(&pod.spec.node_name));
    let all = cluster.pods.iter().filter(move |pod| case.focus.pods.is_empty() && is_work(pod) && is_here(pod));
    case.focus.pods.iter().chain(all)
}

pub(crate) fn explain(case: &Case, cluster: &Snapshot, fleet: &[TriagedNode]) -> Explained {
    let is_named = !case.focus.pods.is_empty();
    let by_name: BTreeMap<&str, &TriagedNode> = fleet.iter().map(|triaged| (triaged.node.name(), triaged)).collect();
    let (waiting, placed): (Vec<&Pod>, Vec<&Pod>) = in_question(case, cluster).partition(|pod| pod.awaits_node());
    let mut explained = Explained::default();
    for pod in placed {
        // The ranks of a job fail one another, so they are judged together.
        let observations = if case.focus.job.is_some() {
            pull::failure(cluster, pod).into_iter().collect()
        } else {
            troubles(case, cluster, pod, by_name.get(pod.spec.node_name.as_str()).copied())
        };
        // No fault of its node can harm a pod that has succeeded.
        let node = (!pod.has_succeeded()).then(|| pod.spec.node_name.clone());
        explained.add(&[pod], observations, node.into_iter().collect(), is_named);
    }
    for (place, pods) in by_kind(waiting).iter().enumerate() {
        let fleet = (place < MAX_KINDS_OF_PENDING && cluster.nodes.is_read()).then_some(fleet);
        let pending::Wait { observation, nodes } = pending::explain(pods[0], fleet, cluster, &case.policy);
        let is_mild = |node: &String| by_name[node.as_str()].causes.iter().all(|seen| seen.status <= Status::Warn);
        let shut_out = || (is_named && nodes.iter().all(is_mild)).then(|| pending::shut_out(pods[0], &nodes));
        // Pods of a kind say the same, so the evidence is given once.
        let seen = observation.or_else(shut_out).map(|seen| seen_in(&pods[0].metadata.qualified_name(), seen));
        explained.add(pods, seen.into_iter().collect(), nodes, is_named);
    }
    explained
}

/// The `pods` in groups that wait for the same reason. Past the limit of kinds, a pod of a new kind stands alone.
fn by_kind(pods: Vec<&Pod>) -> Vec<Vec<&Pod>> {
    let mut kinds: Vec<Vec<&Pod>> = Vec::new();
    for pod in pods {
        match kinds.iter_mut().take(MAX_KINDS_OF_PENDING).find(|kind| pending::are_alike(kind[0], pod)) {
            Some(kind) => kind.push(pod),
            None => kinds.push(vec![pod]),
        }
    }
    kinds
}

impl Explained {
    /// Adds what is wrong with `pods`, which are alike, and the `nodes` that they run on or wait for.
    fn add(&mut self, pods: &[&Pod], observations: Vec<Observation>, nodes: Vec<String>, is_named: bool) {
        let names: Arc<[String]> = pods.iter().map(|pod| pod.metadata.qualified_name()).collect();
        let is_finished = pods[0].is_finished();
        for seen in observations {
            // Among a whole cluster's pods, some always queue, and some have always crashed for reasons of their own.
            let status = match seen.cause {
                _ if is_named && seen.status == Status::Warn => Status::Fail,
                _ if is_named => seen.status,
                Cause::PodCrashed | Cause::ProgramError if is_finished => continue,
                Cause::GpusBusy | Cause::PodCrashed | Cause::ProgramError => seen.status.min(Status::Warn),
                _ if is_finished || seen.status == Status::Incomplete => seen.status.min(Status::Warn),
                _ => seen.status,
            };
            self.observations.push(Observation { status, workloads: vec![names.clone()], ..seen });
        }
        for node in nodes {
            if is_named {
                self.blamed.insert(node.clone());
            }
            self.sufferers.entry(node).or_default().push(names.clone());
        }
    }
}

/// What is wrong with a pod that has a node.
fn troubles(case: &Case, cluster: &Snapshot, pod: &Pod, triaged: Option<&TriagedNode>) -> Vec<Observation> {
    if pod.is_ready() || pod.has_succeeded() {
        return Vec::new();
    }
    let host = Host { name: Some(&pod.spec.node_name), gpus: triaged.map(|triaged| &triaged.gpus), is_bare: false };
    let mut faults = case.faults_in(pod, host);
    // A warning in its log is not why it failed, and nor is a line that says only that it did.
    faults.retain(|seen| {
        (seen.status == Status::Fail || seen.is_programs_fault_on_gpu())
            && (seen.role < Role::Aftermath || seen.cause == Cause::NcclFailed)
    });
    for seen in faults.iter_mut().filter(|seen| seen.cause == Cause::NcclFailed) {
        (seen.advice, seen.remedy) = look_beyond(pod);
    }
    let cpu = triaged.map(|triaged| &triaged.node.status.node_info.architecture).filter(|cpu| !cpu.is_empty());
    for seen in faults.iter_mut().filter(|seen| seen.cause == Cause::ImageIncompatible) {
        let image = pod
            .containers()
            .find(|container| !container.ready)
            .map(|container| format!("the image is {}", container.image));
        let cpu = if seen.detail == Some(Detail::WrongCpu) { cpu } else { None };
        let cpu = cpu.map(|cpu| format!("the node is {cpu}"));
        *seen = cpu.iter().chain(&image).fold(seen.clone(), Observation::evidence);
    }
    let is_nodes_fault = triaged
        .is_some_and(|triaged| triaged.causes.iter().any(|seen| seen.status == Status::Fail && !is_only_a_risk(seen)));
    let is_oom_killed =
        pod.containers().filter_map(|container| container.crash()).any(|crash| crash.reason == "OOMKilled");
    let is_own = |seen: &Observation| seen.cause == Cause::ImageIncompatible || is_oom_killed || !is_nodes_fault;
    faults.retain(is_own);
    if faults.is_empty() {
        faults.extend(pull::failure(cluster, pod).or_else(|| unexplained(case, cluster, pod).filter(is_own)));
    }
    faults
}

/// One rank's log seldom tells where a collective failed.
fn look_beyond(pod: &Pod) -> (String, Remedy) {
    match pod.metadata.owner_references.first().filter(|owner| !owner.name.is_empty()) {
        Some(owner) => {
            let job = format!("{}/{}", owner.kind.to_lowercase(), owner.name);
            let arguments = format!("gpu triage {} -n {}", shell_word(&job), shell_word(&pod.metadata.namespace));
            ("Find the rank that failed first".to_owned(), Remedy::kubectl(arguments))
        }
        None => ("Look at the GPUs and the kernel log of its node".to_owned(), Remedy::probe(&pod.spec.node_name)),
    }
}

/// How the pod stands, where nothing in it points at a GPU.
fn unexplained(case: &Case, cluster: &Snapshot, pod: &Pod) -> Option<Observation> {
    let name = pod.metadata.qualified_name();
    let describe = Remedy::kubectl_on("describe pod", &pod.metadata);
    let crashed = |message| Observation::new(Cause::PodCrashed, Status::Fail, message);
    let no_gpu = (!pod.spec.wants_gpus()).then_some("it requests no GPU");
    let seen = if let Some((container, crash)) =
        pod.containers().find_map(|container| Some((container, container.crash()?)))
    {
        let flags = if container.restart_count > 0 { "logs --previous" } else { "logs" };
        let read_log = Remedy::kubectl_on(&format!("{flags} -c {}", shell_word(&container.name)), &pod.metadata);
        let seen = if crash.reason == "OOMKilled" {
            crashed("a GPU pod ran out of host memory, not of GPU memory").remedy("Raise its memory limit", describe)
        } else {
            crashed("a GPU pod crashed, with no sign of a GPU fault").remedy("Read its log", read_log)
        };
        let ending = format!(
            "{name}: container {} ended with status {} ({}) {}",
            container.name, crash.exit_code, crash.reason, crash.message
        );
        case.last_complaint(pod).iter().fold(seen.evidence(ending), Observation::evidence)
    } else if pod.is_finished() {
        crashed("the kubelet refused or evicted a GPU pod")
            .evidence(format!("{name}: {}: {}", pod.status.reason, pod.status.message))
            .remedy("Read its events", describe)
    } else {
        let waiting = pod.containers().find_map(|container| container.state.waiting.as_deref());
        let event = cluster.warnings_about(pod).first().map(|event| format!("{}: {}", event.reason, event.message));
        let why = event.or(waiting
            .filter(|state| !state.message.is_empty())
            .map(|state| format!("{}: {}", state.reason, state.message)));
        // Any pod is not ready for a while.
        let why = why
            .or((!case.focus.pods.is_empty()).then(|| format!("it is {}, and no event says why", pod.status.phase)))?;
        let seen = if why.contains("no runtime for") {
            Observation::new(
                Cause::ComponentUnhealthy,
                Status::Fail,
                "the node's container runtime lacks NVIDIA's, which the container toolkit sets up",
            )
            .remedy("Look for the toolkit's pod there", Remedy::triage(&pod.spec.node_name))
        } else {
            Observation::new(Cause::PodUnschedulable, Status::Incomplete, "a GPU pod has its node, and is not ready")
                .remedy("Read its events", describe)
        };
        seen.evidence(format!("{name}: {why}"))
    };
    Some(no_gpu.iter().fold(seen, Observation::evidence))
}
