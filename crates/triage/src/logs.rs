//! Which pods' logs are worth reading, and how much of them is kept.

use std::collections::BTreeSet;

use gpugate_model::{
    finding::{Cause, Observation, Status},
    host::Host,
    object::{Component, ContainerStatus, Pod},
    remedy::Remedy,
    secrets,
    text::one_line,
};
use gpugate_parsers::formats::{self, is_complaint};
use serde::{Deserialize, Serialize};

use crate::{Case, observation::seen_in};

/// Enough for every node of a large fleet to have one broken component.
const MAX_LOGS: usize = 5000;
const MAX_LINES: usize = 100;

/// One container's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSource {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod.
    pub pod: String,
    /// The container.
    pub container: String,
    /// Whether it is the log from before the last restart.
    pub previous: bool,
}

/// What was kept of one container's log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodLog {
    /// The container.
    pub container: String,
    /// Whether it is from before the last restart.
    pub previous: bool,
    /// The lines.
    pub text: String,
    /// The ranks of a job that wrote to it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ranks: BTreeSet<u32>,
}

/// The lines of `log` that show a known fault or a recovery, and its last complaint. The rest is not ours to keep,
/// and nor are the pod's `environment` values.
pub fn excerpt(log: &str, environment: &[String]) -> String {
    let last_complaint = log.lines().rfind(|line| is_complaint(line));
    let is_telling = |line: &str| {
        let has_news = |reading: &gpugate_model::report::Reading| {
            reading.observations.iter().any(|seen| seen.cause != Cause::ErrorUnknown)
                || reading.facts["configured"] == true
        };
        line.contains("supports CUDA capabilities") || formats::read(line, Host::default()).iter().any(has_news)
    };
    let mut lines: Vec<&str> = log.lines().filter(|line| Some(*line) == last_complaint || is_telling(line)).collect();
    lines.dedup();
    let kept = lines[lines.len().saturating_sub(MAX_LINES)..].iter();
    kept.map(|line| one_line(&secrets::without(line, environment)) + "\n").collect()
}

pub(crate) fn unread(error: &str) -> Observation {
    Observation::new(
        Cause::PermissionDenied,
        Status::Warn,
        "some pods' logs could not be read, so a cause may be missing",
    )
    .evidence(error)
    .remedy("See whether you may read them", Remedy::kubectl("auth can-i get pods --subresource=log -A"))
}

/// The logs of those of the pod's containers that `is_wanted`. `has_past` tells whose run before matters too.
fn sources(
    pod: &Pod,
    is_wanted: impl Fn(&ContainerStatus) -> bool,
    has_past: fn(&ContainerStatus) -> bool,
) -> Vec<LogSource> {
    let of = |container: &ContainerStatus| {
        let has_run = container.state.waiting.is_none() || container.crash().is_some();
        let previous = (container.restart_count > 0 && has_past(container)).then_some(true);
        let source = |previous| LogSource {
            namespace: pod.metadata.namespace.clone(),
            pod: pod.metadata.name.clone(),
            container: container.name.clone(),
            previous,
        };
        previous.into_iter().chain(has_run.then_some(false)).map(source).collect::<Vec<_>>()
    };
    pod.containers().filter(|container| is_wanted(container)).flat_map(of).collect()
}

fn is_unready(container: &ContainerStatus) -> bool {
    !container.ready
}

impl Case {
    /// The logs that may hold a cause.
    pub fn wanted_logs(&self) -> Vec<LogSource> {
        let Some(cluster) = &self.cluster else { return Vec::new() };
        let in_question = super::pod::in_question(self, cluster);
        let of_work: Vec<LogSource> = if self.focus.job.is_some() {
            let has_not_succeeded =
                |container: &ContainerStatus| container.state.terminated.as_ref().is_none_or(|end| end.exit_code != 0);
            in_question.flat_map(|pod| sources(pod, has_not_succeeded, |_| true)).collect()
        } else {
            let crashed = in_question.flat_map(|pod| sources(pod, |container| container.crash().is_some(), is_unready));
            crashed.take(MAX_LOGS / 5).collect()
        };
        let components = self.nodes().filter(|(node, _)| node.is_ready()).flat_map(|(node, gpus)| {
            let of_component = move |pod: &Pod| {
                let Some(component) = Component::of_pod(pod) else { return Vec::new() };
                // Fabric Manager can die while the driver's pod stays ready, and a ready plugin can find no GPU.
                let may_hide_fault = (component.is_operator_driver() && gpus.nvswitch == Some(true))
                    || (component.link().is_some_and(|link| link > 0) && gpus.allocatable() == 0)
                    || (component.title == "MIG manager"
                        && node.labels().get("nvidia.com/mig.config.state") == Some("failed"));
                sources(
                    pod,
                    |container| {
                        if container.ready {
                            may_hide_fault && container.state.terminated.is_none()
                        } else {
                            !pod.has_succeeded()
                        }
                    },
                    is_unready,
                )
            };
            cluster.pods.on_node(node.name()).flat_map(of_component)
        });
        of_work.into_iter().chain(components.take(MAX_LOGS)).collect()
    }

    /// The faults that the logs and the containers' last messages of `pod` show.
    pub(crate) fn faults_in(&self, pod: &Pod, host: Host) -> Vec<Observation> {
        let states =
            pod.containers().flat_map(|container| [container.state.waiting.as_deref(), container.crash()]).flatten();
        let messages = states.map(|state| state.message.as_str());
        let text: Vec<&str> = self.logs_of(pod).map(|log| log.text.as_str()).chain(messages).collect();
        let place = format!("pod {}", pod.metadata.qualified_name());
        let readings = formats::read(&text.join("\n"), host);
        let faults = readings.into_iter().flat_map(|reading| reading.observations);
        faults.filter(|seen| seen.status != Status::Incomplete).map(|seen| seen_in(&place, seen)).collect()
    }

    /// The last thing that `pod` complained of.
    pub(crate) fn last_complaint(&self, pod: &Pod) -> Option<String> {
        let line = self.logs_of(pod).flat_map(|log| log.text.lines()).filter(|line| is_complaint(line)).last()?;
        Some(format!("its log says: {line}"))
    }

    pub(crate) fn logs_of(&self, pod: &Pod) -> impl Iterator<Item = &PodLog> {
        self.logs.get(&pod.metadata.qualified_name()).into_iter().flatten()
    }
}
