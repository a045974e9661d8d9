//! Which of the model's rules answers which review.

use gpugate_model::{
    gate::{Gatekeeper, Objection, Writer, json_patch},
    object::{ClusterPolicy, Node, NvidiaDriver, Pod},
    pod_names::Correction,
};

use super::review::{Answer, Request, Write};

pub(super) fn mutate(keeper: &Gatekeeper, request: &Request) -> Result<Answer, serde_json::Error> {
    // A pod's selectors cannot change once it exists.
    if let Some(Write { old: None, new }) = request.write::<Pod>()? {
        let Correction { patch, warnings } = keeper.correct_pod(&new.spec);
        return Ok(Answer { patch, warnings, denial: None });
    }
    let Some(Write { old, new }) = request.write::<Node>()? else { return Ok(Answer::default()) };
    let writer = if request.user().starts_with("system:node:") { Writer::Kubelet } else { Writer::Other };
    let decision = keeper.decide(old.as_ref(), &new, writer);
    Ok(Answer { patch: json_patch(&new, &decision.node), warnings: decision.warnings, denial: None })
}

pub(super) fn validate(keeper: &Gatekeeper, request: &Request) -> Result<Answer, serde_json::Error> {
    let objection = if let Some(Write { old, new }) = request.write::<Node>()? {
        keeper.review_node(old.as_ref(), &new)
    } else if let Some(Write { old, new }) = request.write::<ClusterPolicy>()? {
        keeper.review_cluster_policy(old.as_ref(), &new)
    } else if let Some(Write { old, new }) = request.write::<NvidiaDriver>()? {
        keeper.review_nvidia_driver(old.as_ref(), &new)
    } else {
        None
    };
    Ok(match objection {
        Some(Objection::Deny(why)) => Answer { denial: Some(why), ..Answer::default() },
        Some(Objection::Warn(why)) => Answer::warning(why),
        None => Answer::default(),
    })
}
