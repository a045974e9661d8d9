//! Tells people, through events on the Node, and providers, through a condition.

use gpugate_engine::{Api, ApiError};
use gpugate_gate::{NodeDecider, is_failed_by_a_monitor};
use gpugate_model::{
    finding::Observation,
    gate::State,
    gpus::Gpus,
    held::Recheck,
    keys::{self, NAME, REPAIR_REASONS},
    object::{Event, Node, Object as _},
    policy::RepairMode,
    record::{Action, Record},
    remedy::{Kubectl, Remedy},
    repair::{Repair, Step},
    report::NodeResult,
    standing::Trust,
    text::{abridge, one_line},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc;

/// Events are a courtesy. Past this many waiting, the log has to do.
const MAX_QUEUED: usize = 4096;

/// Something to say about a node.
pub(super) struct NodeEvent {
    is_warning: bool,
    reason: &'static str,
    message: String,
}

fn normal(reason: &'static str, message: String) -> NodeEvent {
    NodeEvent { is_warning: false, reason, message }
}

fn warning(reason: &'static str, message: String) -> NodeEvent {
    NodeEvent { is_warning: true, reason, message }
}

fn describe(seen: &Observation) -> String {
    format!(
        "{}: {} ({}). {}: {}",
        seen.cause,
        seen.message,
        abridge(&seen.evidence, 1),
        seen.advice,
        Kubectl::default().command(&seen.remedy)
    )
}

impl NodeEvent {
    /// That `node` has come to be in `state`.
    pub(super) fn of_state(decider: &NodeDecider, node: &Node, gpus: &Gpus, state: State) -> Self {
        let (name, standing, record) = (node.name(), decider.standing(node, gpus), Record::on(node));
        let by_hand = |action| {
            let by_hand = record
                .as_ref()
                .and_then(|record| record.intervention.as_ref())
                .filter(|by_hand| by_hand.action == action);
            by_hand.map(|by_hand| format!(" by {}: {}", by_hand.by, by_hand.reason)).unwrap_or_default()
        };
        match (state, standing.trust, Recheck::of(node)) {
            (State::Admitted, ..) => normal("Admitted", "Every gate has passed, and the node takes work".to_owned()),
            (State::Adopted, ..) => normal(
                "Adopted",
                "In service since before enforcement began; it is tested at its next boot or driver change".to_owned(),
            ),
            (State::Failed, ..) if decider.is_in_service(node) => {
                let (reason, why) = if decider.would_hold(node, gpus) {
                    ("FailedOverBudget", "too much of its pool is out of service")
                } else {
                    ("HoldWaived", "the cluster's own Deployments have no other node")
                };
                let failed = failed_gates(node, &standing.failed);
                let hold = Kubectl::default().command(&Remedy::hold(name, "failed"));
                warning(reason, format!("{failed}, and still takes work: {why}. To take it out: {hold}"))
            }
            (State::Failed, ..) => warning("Quarantined", failure(node, &standing.failed)),
            (_, Trust::Withheld, _) => {
                warning("HeldByHand", format!("Held{}. To release it: kubectl gpu admit {name}", by_hand(Action::Hold)))
            }
            (_, Trust::Forced, _) => warning("Forced", format!("Released without proof{}", by_hand(Action::Force))),
            (_, Trust::Ungated, _) => {
                normal("Unverified", "There is no probe for its GPUs, and its pool declares no gate".to_owned())
            }
            (State::Held, ..) if standing.claim.is_some() => {
                normal("Held", "Held while a run of admit tests it".to_owned())
            }
            (State::Unverified, ..) if standing.is_off_recipe() => warning(
                "OffRecipe",
                format!("Takes work, and is not shown to meet the policy's recipe. To see how: kubectl gpu drift {name}"),
            ),
            (State::Unverified, Trust::PartlyTested, _) => normal(
                "PartlyTested",
                "Some GPUs were in use, and have not been tested. They will be when they come free".to_owned(),
            ),
            (State::Held, _, Some(why)) => {
                warning("HeldAgain", format!("Held until it has proved itself again, after: {why}"))
            }
            (State::Held, ..) => {
                normal("Held", format!("Held until these gates pass: {}", standing.missing.join(", ")))
            }
            (State::Unverified, _, Some(Recheck::Storm)) => normal(
                "FaultStorm",
                "Reports the same fault as many nodes at once, so it stays in service. It is tested when that has cleared".to_owned(),
            ),
            (State::Unverified, _, Some(why)) => warning(
                "OverBudget",
                format!("Due a hold after: {why}. Its pool's budget is spent, so it takes work while it is tested"),
            ),
            (State::Unverified, ..) => {
                warning("Unverified", format!("Takes work without proof. To test it: kubectl gpu admit {name}"))
            }
        }
    }

    /// How far the `repair` of a node has got.
    pub(super) fn of_repair(repair: &Repair) -> Self {
        let reason = match repair.step {
            _ if repair.paused.is_some() => "RepairPaused",
            Step::Waiting => "RepairWaiting",
            Step::Evicting => "RepairEvicting",
            Step::Blocked => "RepairBlocked",
            Step::Drained => "RepairDrained",
            Step::Rebooting => "RepairRebooting",
            Step::Proving => "RepairProving",
            Step::Replacing => "RepairReplacing",
            Step::Stopped => "RepairStopped",
        };
        Self { is_warning: repair.step.needs_person(), reason, message: format!("The node has failed, and {repair}") }
    }

    /// That a test did not pass, and will not change the node's state.
    pub(super) fn of_retry(result: &NodeResult) -> Self {
        let worst = result.observations.iter().find(|seen| seen.status == result.verdict());
        warning("TestIncomplete", format!("It will be tested again. {}", worst.map(describe).unwrap_or_default()))
    }

    /// What a node's test showed about something else, such as a link.
    pub(super) fn of_remark(remark: &Observation) -> Self {
        warning("FaultElsewhere", describe(remark))
    }

    /// That the cluster does not let the controller hold or release a node.
    pub(super) fn write_refused(error: &ApiError) -> Self {
        warning("WriteRefused", format!("gpugate cannot hold or release the node, and will try again: {error}"))
    }

    /// That enforcement would have held a node.
    pub(super) fn would_hold() -> Self {
        normal("WouldHold", "The policy is in audit mode, or the node would be held until it is proven".to_owned())
    }
}

fn failed_gates(node: &Node, gates: &[String]) -> String {
    let test = Record::on(node).and_then(|record| record.test);
    let causes: Vec<String> = test.into_iter().flat_map(|test| test.causes.into_keys()).collect();
    let causes = if causes.is_empty() { String::new() } else { format!(" ({})", causes.join(", ")) };
    format!("Failed {}{causes}", gates.join(", "))
}

fn failure(node: &Node, gates: &[String]) -> String {
    if node.metadata.annotations.has(keys::REPAIR) {
        return format!("{}. To follow its repair: kubectl gpu status", failed_gates(node, gates));
    }
    if is_failed_by_a_monitor(node) {
        return format!("{}. To see what happens next: kubectl gpu status", failed_gates(node, gates));
    }
    let replace = Kubectl::default().command(&Remedy::replace(node));
    format!("{}. It costs money and takes no work. To replace it: {replace}", failed_gates(node, gates))
}

/// Sends events in the background, until it is dropped.
pub(super) struct EventRecorder(mpsc::Sender<QueuedEvent>);

/// A notice that waits to be sent. As JSON it would take ten times the memory.
struct QueuedEvent {
    node: String,
    uid: String,
    at: Timestamp,
    notice: NodeEvent,
}

impl QueuedEvent {
    fn event(&self) -> Value {
        let (NodeEvent { is_warning, reason, message }, at) = (&self.notice, format!("{:.0}", self.at));
        json!({
            "metadata": {"generateName": format!("{NAME}-")},
            "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": self.node, "uid": self.uid},
            "type": if *is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": message,
            "source": {"component": NAME},
            "firstTimestamp": at,
            "lastTimestamp": at,
            "count": 1,
        })
    }
}

impl EventRecorder {
    pub(super) fn new(api: Api) -> Self {
        let (sender, mut queue) = mpsc::channel::<QueuedEvent>(MAX_QUEUED);
        tokio::spawn(async move {
            // Events about cluster-scoped objects belong in this namespace.
            let events = api.collection(Event::KIND, Some("default"));
            while let Some(announcement) = queue.recv().await {
                if let Err(error) = events.create::<serde::de::IgnoredAny>(&announcement.event()).await {
                    tracing::debug!(%error, "cannot record an event");
                }
            }
        });
        Self(sender)
    }

    pub(super) fn record(&self, node: &Node, mut notice: NodeEvent) {
        notice.message = one_line(&notice.message);
        let (name, NodeEvent { reason, message, .. }) = (node.name(), &notice);
        if notice.is_warning {
            tracing::warn!(node = name, reason, "{message}");
        } else {
            tracing::info!(node = name, reason, "{message}");
        }
        let _ = self.0.try_send(QueuedEvent {
            node: name.to_owned(),
            uid: node.metadata.uid.clone(),
            at: Timestamp::now(),
            notice,
        });
    }
}

/// The status patch that brings the repair condition of `node` up to date; `None` if it is.
pub(super) fn repair_patch(decider: &NodeDecider, node: &Node, gpus: &Gpus) -> Option<Value> {
    let standing = decider.standing(node, gpus);
    // A provider's repair takes the node away, so the budget must have allowed that.
    let needs_repair = decider.is_enforced() && standing.trust == Trust::Failed && !decider.is_in_service(node);
    let is_asked_for = decider.policy().repair_for(node).mode == RepairMode::Off
        || Repair::on(node).is_some_and(|repair| repair.asks_for_replacement);
    let wanted = if needs_repair && is_asked_for { decider.policy().hold.repair_condition.as_deref() } else { None };
    let raised = node
        .status
        .conditions
        .iter()
        .find(|condition| condition.reason == REPAIR_REASONS[0])
        .map(|condition| condition.kind.as_str());
    let (kind, status, reason, message) = match (raised, wanted) {
        _ if raised == wanted => return None,
        (Some(kind), _) => (kind, "False", REPAIR_REASONS[1], String::new()),
        (None, kind) => (kind?, "True", REPAIR_REASONS[0], failure(node, &standing.failed)),
    };
    let now = format!("{:.0}", Timestamp::now());
    let condition = json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": now, "lastHeartbeatTime": now});
    Some(json!({"status": {"conditions": [condition]}}))
}
