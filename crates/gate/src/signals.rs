//! Which of the signals on a node call for action.

use gpugate_model::{
    finding::{Cause, Status},
    gpus::Gpus,
    health,
    identity::Identity,
    keys,
    object::Node,
    policy::GpuGatePolicy,
    record::Record,
    report::NodeResult,
    standing::{Trust, needs_every_gpu},
    watch::{self, Signal, Source, WatchAction},
};
use jiff::Timestamp;

use crate::{
    decider::NodeDecider,
    results::{FinishedTest, KnownFaults},
};

impl NodeDecider<'_> {
    /// The signals on `node` that call for `action`. Maintenance takes GPUs and links down on purpose.
    fn signals(&self, node: &Node, action: WatchAction) -> Vec<Signal> {
        if health::maintenance(node).is_some() {
            return Vec::new();
        }
        let mut signals = watch::signals(node, self.policy.watch_for(node));
        signals.retain(|signal| signal.action == action);
        signals
    }

    /// Whether `signal` is one that `node`, with this `trust`, was not knowingly left in service with.
    fn is_news(&self, signal: &Signal, node: &Node, trust: Trust) -> bool {
        match trust {
            // Installing gpugate takes no node out of service for what was already so. Turning the agent on asks for that.
            Trust::Adopted if signal.source == Source::Condition => {
                let since =
                    self.cluster.policy().and_then(GpuGatePolicy::enforcing_since).filter(|_| self.is_enforced());
                signal.since.is_none_or(|at| since.is_some_and(|since| at >= since))
            }
            Trust::Forced => {
                let forced = Record::on(node).and_then(|record| record.intervention).map(|by_hand| by_hand.at);
                signal.since.zip(forced).is_some_and(|(at, forced)| at > forced)
            }
            _ => true,
        }
    }

    /// The first signal that calls for the quarantine of `node`, whatever its standing.
    pub(crate) fn accusation(&self, node: &Node) -> Option<Signal> {
        self.signals(node, WatchAction::Quarantine).into_iter().next()
    }

    /// The signals for `action` that are news about `node`, unless its `trust` leaves nothing to take away.
    fn new_signals(&self, node: &Node, trust: Trust, action: WatchAction) -> Vec<Signal> {
        if matches!(trust, Trust::Withheld | Trust::Failed | Trust::Ungated) {
            return Vec::new();
        }
        self.signals(node, action).into_iter().filter(|signal| self.is_news(signal, node, trust)).collect()
    }

    /// The first signal for which `node`, with this `trust`, should now be failed.
    pub(crate) fn new_accusation(&self, node: &Node, trust: Trust) -> Option<Signal> {
        self.new_signals(node, trust, WatchAction::Quarantine).into_iter().next()
    }

    /// `signal` as a test that `node` has failed. The fault is one that the API shows, so the node is tested once it is gone.
    pub(crate) fn as_failed_test(&self, signal: Signal, node: &Node, gpus: &Gpus) -> FinishedTest {
        let mut result = NodeResult::about(node, gpus, self.policy, None);
        result.identity = Identity::of(node, gpus);
        result.fault_is_visible = true;
        result.gates.insert(signal.gate(), Status::Fail);
        let by = if signal.source == Source::Agent { keys::AGENT } else { "a node condition" };
        result.observations.push(signal.seen);
        if let Some(earlier) = Record::on(node).and_then(|record| record.test) {
            earlier.escalate(node, &mut result.observations[0]);
        }
        FinishedTest { result, known: KnownFaults::of(node), by: by.to_owned() }
    }

    /// The cause of the first signal that calls for a test of `node`, with this `trust`, and has not had one.
    pub(crate) fn suspicion(&self, node: &Node, trust: Trust) -> Option<Cause> {
        let answered = retested_for(node);
        // One that fails a test can never have been answered by a pass.
        let is_open = |signal: &Signal| signal.seen.status == Status::Fail || Some(second_of(signal)) > answered;
        let mut signals = self.signals(node, WatchAction::Retest).into_iter();
        signals.find(|signal| is_open(signal) && self.is_news(signal, node, trust)).map(|signal| signal.seen.cause)
    }

    /// The first signal that calls for a test of `node`, with this `trust`, and would fail that test.
    pub(crate) fn failing_suspicion(&self, node: &Node, trust: Trust) -> Option<Signal> {
        self.new_signals(node, trust, WatchAction::Retest).into_iter().find(|signal| signal.seen.status == Status::Fail)
    }

    /// Notes that the test which `node` is about to get answers the signals that it has now.
    pub(crate) fn answer_suspicions(&self, node: &mut Node) {
        let signals = self.signals(node, WatchAction::Retest);
        let latest = signals.iter().filter(|signal| signal.seen.status < Status::Fail).map(second_of).max();
        if latest > retested_for(node) {
            let labels = &mut node.metadata.labels;
            labels.set_or_remove(keys::RETESTED_FOR, latest);
            // Otherwise a GPU that is busy during that test would keep its earlier pass.
            labels.retain(|key, value| {
                value != "pass" || !key.strip_prefix(keys::RESTRICTED).is_some_and(needs_every_gpu)
            });
        }
    }
}

fn second_of(signal: &Signal) -> u64 {
    signal.since.map(Timestamp::as_second).and_then(|second| second.try_into().ok()).unwrap_or(0)
}

fn retested_for(node: &Node) -> Option<u64> {
    node.labels().get(keys::RETESTED_FOR)?.parse().ok()
}
