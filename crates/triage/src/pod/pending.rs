//! Why no node takes a pod. The nodes are narrowed down, and the step that leaves none is the reason.

use std::collections::BTreeSet;

use gpugate_model::{
    finding::{Cause, Observation, Status},
    gpus::{Offer, Supply},
    object::{Pod, Taint},
    policy::PolicySpec,
    remedy::Remedy,
    snapshot::Snapshot,
    text::{abridge, count, shell_word},
};

use crate::{TriagedNode, names};

/// Why a pod waits.
#[derive(Clone, Debug, Default)]
pub(super) struct Wait {
    /// Its own finding, unless broken nodes are the whole reason.
    pub(super) observation: Option<Observation>,
    /// The nodes that would fit it, were they in service.
    pub(super) nodes: Vec<String>,
}

fn unschedulable(pod: &Pod, message: &str, evidence: String, advice: &str) -> Wait {
    let seen = Observation::new(Cause::PodUnschedulable, Status::Fail, message).evidence(evidence);
    Wait {
        observation: Some(seen.remedy(advice, Remedy::kubectl_on("describe pod", &pod.metadata))),
        nodes: Vec::new(),
    }
}

/// That the only `nodes` that fit the pod are out of service.
pub(super) fn shut_out(pod: &Pod, nodes: &[String]) -> Observation {
    Observation::new(Cause::PodUnschedulable, Status::Fail, "a pod waits for nodes that take no work")
        .evidence(format!("only {} would fit it", abridge(nodes, 4)))
        .remedy("Bring one back into service, or add nodes", Remedy::kubectl_on("describe pod", &pod.metadata))
}

fn offer_of<'a>(triaged: &'a TriagedNode, resource: &str) -> Option<&'a Offer> {
    let is_through_dra =
        |offer: &Offer| offer.supply != Supply::DevicePlugin && offer.slice.is_none() && resource == "nvidia.com/gpu";
    triaged.gpus.offers.iter().find(|offer| offer.resource == resource || is_through_dra(offer))
}

/// The units of `resource` that the node has when it is well.
fn capacity(triaged: &TriagedNode, resource: &str) -> u32 {
    let awaited = if triaged.gpus.offers.is_empty() && resource.ends_with("/gpu") { triaged.gpus.due() } else { None };
    let whole = |offer: &Offer| {
        if offer.slice.is_none() && triaged.gpus.offers.len() == 1 { triaged.gpus.due().unwrap_or(0) } else { 0 }
    };
    offer_of(triaged, resource).map(|offer| offer.capacity.max(whole(offer))).or(awaited).unwrap_or(0)
}

/// `fleet` is `None` if the nodes are not to be gone through.
pub(super) fn explain(pod: &Pod, fleet: Option<&[TriagedNode]>, cluster: &Snapshot, policy: &PolicySpec) -> Wait {
    if let Some(gate) = pod.spec.scheduling_gates.first() {
        let seen = Observation::new(
            Cause::GpusBusy,
            Status::Incomplete,
            "a pod is queued, and the scheduler has not been shown it",
        )
        .evidence(format!("it has the scheduling gate {}", gate.name))
        .remedy("Ask the queue that owns that scheduling gate", Remedy::kubectl_on("describe pod", &pod.metadata));
        return Wait { observation: Some(seen), nodes: Vec::new() };
    }
    fleet
        .filter(|fleet| !fleet.is_empty() && !lacks_volume(pod))
        .and_then(|fleet| narrow(pod, fleet, cluster, policy))
        .unwrap_or_else(|| {
            let scheduled =
                pod.condition("PodScheduled").map(|condition| &condition.message).filter(|message| !message.is_empty());
            let Some(message) = scheduled else {
                let seen = Observation::new(
                    Cause::PodUnschedulable,
                    Status::Incomplete,
                    "no scheduler has looked at a pod yet",
                )
                .evidence("it has no PodScheduled condition")
                .remedy(
                    "Check that the scheduler that it names is running",
                    Remedy::kubectl_on("describe pod", &pod.metadata),
                );
                return Wait { observation: Some(seen), nodes: Vec::new() };
            };
            unschedulable(
                pod,
                "a GPU pod fits no node",
                format!("the scheduler says: {message}"),
                "Check its CPU, memory, volumes and affinities too",
            )
        })
}

fn narrow(pod: &Pod, fleet: &[TriagedNode], cluster: &Snapshot, policy: &PolicySpec) -> Option<Wait> {
    let mut nodes: Vec<&TriagedNode> = fleet.iter().filter(|triaged| pod.spec.selects(triaged.node)).collect();
    if nodes.is_empty() {
        let selected: Vec<String> =
            pod.spec.selected_values().iter().map(|(_, key, value)| format!("{key}={value}")).collect();
        let evidence = format!("none of {} has all of: {}", count(fleet.len(), "GPU node"), abridge(&selected, 5));
        let plain = unschedulable(
            pod,
            "a pod's selector or affinity matches no GPU node",
            evidence,
            "Change it, or add such a node",
        );
        return Some(Wait { observation: names::unmatched(pod, fleet, policy).or(plain.observation), ..plain });
    }
    for (resource, units) in pod.spec.gpu_requests() {
        let most = nodes.iter().map(|triaged| capacity(triaged, resource)).max().unwrap_or(0);
        let is_unknown = |triaged: &TriagedNode| triaged.gpus.offers.is_empty() && triaged.gpus.due().is_none();
        let offered: BTreeSet<&String> =
            nodes.iter().flat_map(|triaged| &triaged.gpus.offers).map(|offer| &offer.resource).collect();
        let offered: Vec<&String> = offered.into_iter().collect();
        nodes.retain(|triaged| capacity(triaged, resource) >= units || is_unknown(triaged));
        if nodes.is_empty() && most == 0 {
            let evidence = format!("it asks for {resource}; its nodes offer {}", abridge(&offered, 5));
            return Some(unschedulable(
                pod,
                "a pod asks for a GPU resource that no node offers",
                evidence,
                "Ask for one that they offer",
            ));
        } else if nodes.is_empty() {
            let evidence = format!("it asks for {units} of {resource}; the largest node has {most}");
            return Some(unschedulable(
                pod,
                "a pod asks for more GPUs than one node has",
                evidence,
                "Spread the work over several pods",
            ));
        }
    }
    let foreign_taint = |triaged: &TriagedNode| {
        let repels = |taint: &&Taint| {
            !pod.spec.tolerates(taint) && !taint.is_transient() && !policy.hold.owns_taint(triaged.node, taint)
        };
        triaged
            .node
            .spec
            .taints
            .iter()
            .find(repels)
            .map(|taint| format!("{} has the taint {}:{}", triaged.node.name(), taint.key, taint.effect))
    };
    let first_taint = foreign_taint(nodes.first()?);
    nodes.retain(|triaged| foreign_taint(triaged).is_none());
    if nodes.is_empty() {
        return Some(unschedulable(
            pod,
            "a pod does not tolerate a taint of the GPU nodes that fit it",
            first_taint?,
            "Add the toleration",
        ));
    }
    let is_closed = |triaged: &&TriagedNode| {
        let lacks_units = pod
            .spec
            .gpu_requests()
            .any(|(resource, units)| offer_of(triaged, resource).is_none_or(|offer| offer.allocatable < units));
        let is_repelled =
            triaged.node.spec.unschedulable || triaged.node.spec.taints.iter().any(|taint| !pod.spec.tolerates(taint));
        (triaged.is_out() || triaged.gpus.allocatable() == 0)
            && (lacks_units || is_repelled || !triaged.node.is_ready())
    };
    let (out, open): (Vec<&TriagedNode>, Vec<&TriagedNode>) = nodes.into_iter().partition(is_closed);
    let observation = if open.is_empty() { None } else { Some(busy(pod, &open, cluster)?) };
    Some(Wait { observation, nodes: out.iter().map(|triaged| triaged.node.name().to_owned()).collect() })
}

/// That the nodes in service are full; `None` if one has room.
fn busy(pod: &Pod, nodes: &[&TriagedNode], cluster: &Snapshot) -> Option<Observation> {
    let (resource, units) = pod.spec.gpu_requests().next()?;
    let free = |triaged: &&TriagedNode| {
        offer_of(triaged, resource)
            .map_or(0, |offer| offer.allocatable.saturating_sub(offer.used(triaged.node.name(), cluster).unwrap_or(0)))
    };
    let (most, total) = (nodes.iter().map(free).max()?, nodes.iter().map(free).fold(0, u32::saturating_add));
    let request = nodes.first()?.gpus.accelerator().map(|name| shell_word(&format!("{name}:{units}")).into_owned());
    (most < units).then(|| {
        Observation::new(Cause::GpusBusy, Status::Fail, "a pod waits for GPUs that are in use")
            .evidence(format!(
                "it asks for {units}; it fits {}, with {total} free in all and at most {most} on one",
                count(nodes.len(), "node")
            ))
            .remedy("Wait, or add nodes. To see what is free", Remedy::list_gpus(request.unwrap_or_default()))
    })
}

/// The scheduler looks at volumes before it looks at any node.
fn lacks_volume(pod: &Pod) -> bool {
    pod.condition("PodScheduled")
        .is_some_and(|condition| condition.message.to_lowercase().contains("persistentvolumeclaim"))
}

/// Whether two pods wait for the same reason.
pub(super) fn are_alike(one: &Pod, other: &Pod) -> bool {
    one.spec == other.spec && lacks_volume(one) == lacks_volume(other)
}
