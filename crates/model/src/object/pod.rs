use serde::{Deserialize, Serialize};

use super::{
    Component, Condition, Kind, Meta, Need, Object, PodSpec,
    pod_status::{ContainerStatus, PodStatus},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Meta,
    pub spec: PodSpec,
    pub status: PodStatus,
}

impl Pod {
    /// Takes the `known` values out of its containers' termination messages, which can be the end of their logs.
    pub fn redact(&mut self, known: &[String]) {
        for shared in [&mut self.status.init_container_statuses, &mut self.status.container_statuses] {
            let mut containers = shared.to_vec();
            let endings = containers
                .iter_mut()
                .flat_map(|container| [&mut container.state.terminated, &mut container.last_state.terminated]);
            for ending in endings.flatten() {
                ending.message = crate::secrets::without(&ending.message, known);
            }
            *shared = containers.into();
        }
    }

    /// Whether the pod has ended, and so holds no resources.
    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Whether it has finished without an error.
    pub fn has_succeeded(&self) -> bool {
        self.status.phase == "Succeeded"
    }

    /// Whether the scheduler has yet to give it a node.
    pub fn awaits_node(&self) -> bool {
        self.spec.node_name.is_empty() && !self.is_finished()
    }

    /// Whether the pod runs with all its containers ready.
    pub fn is_ready(&self) -> bool {
        let ready = match self.condition("Ready") {
            Some(ready) => ready.holds(),
            None => self.status.container_statuses.iter().all(|container| container.ready),
        };
        ready && self.status.phase == "Running" && self.metadata.deletion_timestamp.is_none()
    }

    /// Whether it is someone's GPU work, as opposed to one of gpugate's probes.
    pub fn is_gpu_work(&self) -> bool {
        self.spec.wants_gpus() && !self.is_finished() && !self.is_probe()
    }

    /// Whether it is one of gpugate's probes.
    pub fn is_probe(&self) -> bool {
        self.metadata.is_probe()
    }

    /// The condition of this type.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.kind == kind)
    }

    /// The images of its containers, other than init containers.
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.status.container_statuses.iter().map(|container| container.image.as_str())
    }

    /// The status of each container, init containers first.
    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status.init_container_statuses.iter().chain(self.status.container_statuses.iter())
    }
}

impl Component {
    /// The part of the GPU stack that `pod` is, if any.
    pub fn of_pod(pod: &Pod) -> Option<&'static Self> {
        // A static pod is owned by its Node. Anything else with an owner is someone's workload.
        let per_node = pod.metadata.owner_references.iter().all(|owner| ["DaemonSet", "Node"].contains(&&*owner.kind));
        if !per_node {
            return None;
        }
        Self::named(&pod.metadata.name, &pod.metadata.labels).filter(|component| component.need != Need::Platform)
    }
}

impl Object for Pod {
    const KIND: Kind = Kind { name: "Pod", group: "", versions: &["v1"], plural: "pods" };

    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn node_name(&self) -> &str {
        &self.spec.node_name
    }

    fn slim(&mut self) {
        self.metadata.slim();
        let is_placed = !self.spec.node_name.is_empty();
        if is_placed {
            self.spec.forget_affinity();
        }
        self.status.conditions.retain(|condition| !is_placed || condition.kind == "Ready");
        self.status.conditions.shrink_to_fit();
    }

    fn is_relevant(&self) -> bool {
        let has_ended_well = self.has_succeeded() || (self.is_finished() && self.is_probe());
        (self.spec.wants_gpus() && !has_ended_well) || Component::of_pod(self).is_some()
    }
}
