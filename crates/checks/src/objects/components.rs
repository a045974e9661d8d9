//! The GPU components that this node needs: those whose DaemonSets select it, and those that run on it.

use gpugate_model::{
    finding::{Cause, Detail, Observation, Status},
    health::STARTING_GRACE,
    object::{Component, DaemonSet, Need, Node, Pod, Taint},
    remedy::Remedy,
    text::elapsed,
};

use super::Concern;
use crate::subject::Subject;

pub(super) fn check(subject: &Subject) -> Vec<Concern> {
    concerns(subject).into_iter().map(|(_, concern)| concern).collect()
}

/// Each component that is not as it should be.
pub fn concerns(subject: &Subject) -> Vec<(&'static Component, Concern)> {
    let Subject { node, cluster, .. } = *subject;
    // Pods on a node that is down say nothing new.
    if !cluster.pods.is_read() || !node.is_ready() {
        return Vec::new();
    }
    let pods: Vec<(&'static Component, &Pod)> =
        cluster.pods.on_node(node.name()).filter_map(|pod| Some((Component::of_pod(pod)?, pod))).collect();
    let selecting = cluster.daemon_sets.iter().filter(|set| set.pod().selects(node));
    let sets: Vec<(&'static Component, &DaemonSet)> = selecting
        .filter_map(|set| Some((set.component()?, set)))
        .filter(|(component, _)| component.need != Need::Platform)
        .collect();
    let mut needed: Vec<&'static Component> = Vec::new();
    let running = pods.iter().map(|(component, _)| *component);
    let scheduled = sets.iter().map(|(component, _)| *component);
    for component in running.chain(scheduled) {
        if !needed.contains(&component) {
            needed.push(component);
        }
    }
    let judge = |component: &Component| {
        let its_pods = || pods.iter().filter(|(other, _)| *other == component).map(|(_, pod)| *pod);
        // One ready pod is enough: the others are leftovers, or on their way in or out.
        if its_pods().any(|pod| pod.is_ready() || pod.has_succeeded()) {
            return awaited_labels(subject, component);
        }
        match its_pods().max_by_key(|pod| pod.metadata.creation_timestamp) {
            Some(pod) => Some(unready(subject, component, pod)),
            None => {
                sets.iter().find(|(other, _)| *other == component).and_then(|(_, set)| absent(subject, component, set))
            }
        }
    };
    needed.into_iter().filter_map(|component| Some((component, judge(component)?))).collect()
}

fn severity(component: &Component) -> Status {
    if component.need == Need::Essential { Status::Fail } else { Status::Warn }
}

/// Whether a test must wait for the component. Without discovery's labels, shared GPUs would be miscounted.
fn is_awaited(component: &Component) -> bool {
    component.need == Need::Essential || component.is_discovery()
}

/// Whether GPU Feature Discovery has yet to label `node`.
pub fn awaits_discovery(node: &Node) -> bool {
    node.labels().is_true("nvidia.com/gpu.deploy.gpu-feature-discovery") && !node.labels().has("nvidia.com/gpu.product")
}

/// The labels reach the Node up to a minute after GPU Feature Discovery is ready.
fn awaited_labels(subject: &Subject, component: &Component) -> Option<Concern> {
    if !component.is_discovery() || !awaits_discovery(subject.node) || !subject.is_starting() {
        return None;
    }
    let seen = Observation::new(Cause::ComponentUnhealthy, Status::Incomplete, "")
        .evidence("no nvidia.com/gpu.product label")
        .remedy("Test it again shortly", Remedy::test(subject.node));
    Some(Concern::starting("GPU feature discovery has not labelled the node", seen))
}

fn unready(subject: &Subject, component: &Component, pod: &Pod) -> Concern {
    let title = component.title;
    let waits = || pod.containers().filter_map(|container| Some((container, container.state.waiting.as_ref()?)));
    let stuck = waits().find(|(_, waiting)| !["PodInitializing", "ContainerCreating"].contains(&&*waiting.reason));
    let state = match stuck {
        Some((container, waiting)) => {
            format!("container {} is in {} after {} restarts", container.name, waiting.reason, container.restart_count)
        }
        None if pod.metadata.deletion_timestamp.is_some() => "terminating".to_owned(),
        None if pod.status.phase == "Running" => "running, not ready".to_owned(),
        None => format!("{} {}", pod.status.phase, pod.status.reason),
    };
    let evidence = format!("pod {}: {state}", pod.metadata.qualified_name());
    if stuck.is_some_and(|(_, waiting)| waiting.is_image_trouble()) {
        // A registry's fault is not the node's.
        return Observation::new(
            Cause::ImagePull,
            severity(component).min(Status::Incomplete),
            format!("the image of the {title} cannot be pulled"),
        )
        .evidence(evidence)
        .remedy(
            "Check the image's name and the pull secret in that namespace",
            Remedy::kubectl_on("describe pod", &pod.metadata),
        )
        .into();
    }
    let seen = Observation::new(Cause::ComponentUnhealthy, severity(component), format!("the {title} is not healthy"))
        .evidence(evidence)
        .remedy("Read its log", Remedy::kubectl_on("logs --all-containers", &pod.metadata));
    let is_rolling_out = stuck.is_none()
        && !pod.is_finished()
        && (pod.metadata.deletion_timestamp.or(pod.metadata.creation_timestamp))
            .is_some_and(|since| elapsed(since, subject.now) < STARTING_GRACE);
    if is_awaited(component) && (is_rolling_out || subject.is_starting()) {
        Concern::starting(&format!("the {title} is not ready"), seen)
    } else {
        seen.into()
    }
}

fn absent(subject: &Subject, component: &Component, set: &DaemonSet) -> Option<Concern> {
    let node = subject.node;
    let title = component.title;
    let name = set.metadata.qualified_name();
    let describe = Remedy::kubectl_on("describe daemonset", &set.metadata);
    let keeps_away = |taint: &&Taint| !taint.is_transient() && !set.pod().tolerates(taint);
    let seen = match node.spec.taints.iter().find(keeps_away) {
        Some(taint) if subject.policy.hold.owns_taint(node, taint) => {
            let is_needed = is_awaited(component) || subject.gpus.allocatable() == 0;
            let status = if is_needed { Status::Incomplete } else { Status::Warn };
            let seen = Observation::new(
                Cause::HoldBlocksDaemonset,
                status,
                format!("the hold keeps the {title} off the node"),
            )
            .evidence(format!("DaemonSet {name} does not tolerate {}", taint.key))
            .detail(Detail::Untolerated)
            .remedy(
                format!(
                    "Add a toleration for {} to its chart's values, or set the policy's hold.method to auto",
                    taint.key
                ),
                describe,
            );
            return Some(seen.into());
        }
        // Someone keeps it off this node on purpose, and the GPUs are there without it.
        Some(_) if subject.gpus.allocatable() > 0 => return None,
        Some(taint) => Observation::new(
            Cause::ComponentUnhealthy,
            severity(component),
            format!("a taint keeps the {title} off the node"),
        )
        .evidence(format!("DaemonSet {name} does not tolerate {}", taint.key))
        .detail(Detail::Untolerated)
        .remedy("Add the toleration to its chart's values", describe),
        None => Observation::new(Cause::ComponentUnhealthy, severity(component), format!("the {title} is missing"))
            .evidence(format!("DaemonSet {name} has no pod on the node"))
            .remedy("See why it has none", describe),
    };
    // On a node that offers GPUs, a pod that is missing for a moment is a rollout, and no evidence against the node.
    Some(if !is_awaited(component) {
        seen.into()
    } else if subject.gpus.allocatable() > 0 {
        Concern::starting(&format!("the {title} has no pod yet"), seen)
    } else {
        subject.once_started(&format!("the {title} has no pod yet"), seen)
    })
}
