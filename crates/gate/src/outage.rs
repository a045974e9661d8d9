//! Why a node is out of service, in one word. Histories, metrics and `status` group nodes by it.

use gpugate_model::{
    finding::Cause,
    gate::State,
    held::{Recheck, is_held_by_hand},
    keys,
    object::Node,
    record::Test,
    standing::due_gates,
};

/// The cause of the failure of `node`, or else the reason for its hold.
pub fn outage_cause(node: &Node) -> &'static str {
    if is_held_by_hand(node) {
        Cause::HeldByHand.as_str()
    } else if State::of(node) == Some(State::Failed) {
        failure_cause(node).as_str()
    } else if let Some(recheck) = Recheck::of(node) {
        recheck.as_str()
    } else if node.labels().get(keys::AWAITS_RECIPE) == Some(Cause::RecipeViolation.as_str()) {
        Cause::RecipeViolation.as_str()
    } else if due_gates(node).next().is_some() {
        Recheck::EarlierFailure.as_str()
    } else if node.labels().has(keys::TESTING) {
        "admit-run"
    } else {
        "new-node"
    }
}

/// Whether `node` has failed only on the word of another monitor, which names no fault of the hardware.
pub fn is_failed_by_a_monitor(node: &Node) -> bool {
    failure_cause(node) == Cause::MonitorFault
}

/// The most telling cause for which `node` has failed.
pub(crate) fn failure_cause(node: &Node) -> Cause {
    let tested = Test::on(node).and_then(|test| Some(test.failures().first()?.cause));
    tested.unwrap_or(if node.labels().has(keys::REPEAT_OFFENDER) { Cause::RepeatOffender } else { Cause::GateFailed })
}
