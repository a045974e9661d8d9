//! What `status` says of one node: why it needs attention, since when, and what happens next.

use gpugate_model::{
    finding::{Cause, Status},
    gate::State,
    gpus::Gpus,
    held::{Recheck, is_held_by_hand},
    keys,
    object::Node,
    placement::pool_name,
    policy::RepairMode,
    record::Record,
    remedy::Remedy,
    repair::{Repair, Step},
    standing::{Standing, Trust},
    text::{Span, one_line, shell_word},
    watch::{self, AgentState, WatchAction},
};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    decider::NodeDecider,
    need::Need,
    outage::{is_failed_by_a_monitor, outage_cause},
};

/// A node that is out of service, or at risk.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outlook<'a> {
    pub name: &'a str,
    /// A node that gpugate has never labelled is `unverified`.
    pub state: State,
    /// The most telling first.
    pub causes: Vec<&'static str>,
    pub since: Option<Timestamp>,
    pub pool: Option<&'a str>,
    pub gpus: u32,
    pub takes_work: bool,
    /// Also true of a failed node whose state is `held`, because a person holds it.
    pub has_failed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<Step>,
    /// The first line of evidence, or who holds it and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Whether nothing more will happen until a person acts.
    pub needs_person: bool,
    /// What happens next, or what to do.
    pub next: String,
    /// The command for `remedy`, once it has been rendered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip)]
    pub remedy: Option<Remedy>,
}

/// What happens next. With a remedy, that takes a person.
type Next = (String, Option<Remedy>);

fn by_itself(next: impl Into<String>) -> Next {
    (next.into(), None)
}

fn by_person(advice: impl Into<String>, remedy: Remedy) -> Next {
    (advice.into(), Some(remedy))
}

impl<'a> NodeDecider<'a> {
    /// `None` if `node` is in service, and nothing is seen against it.
    pub fn outlook(&self, node: &'a Node, gpus: &Gpus, has_controller: bool) -> Option<Outlook<'a>> {
        let (standing, state) = (self.standing(node, gpus), State::of(node).unwrap_or(State::Unverified));
        let state = if state == State::Unverified && !self.is_in_service(node) { State::Held } else { state };
        let risks = self.risks(node);
        let is_trusted = matches!(state, State::Admitted | State::Adopted) && standing.releases();
        if is_trusted && risks.is_empty() && !is_held_by_hand(node) {
            return None;
        }
        let record = Record::on(node).unwrap_or_default();
        let failures =
            record.test.iter().filter(|_| !standing.failed.is_empty()).flat_map(gpugate_model::record::Test::failures);
        let failures: Vec<_> = failures.collect();
        let by_hand =
            record.intervention.as_ref().filter(|_| matches!(standing.trust, Trust::Withheld | Trust::Forced));
        let own = match standing.trust {
            _ if standing.is_off_recipe() && !is_held_by_hand(node) => standing.recipe.cause().map(Cause::as_str),
            _ if is_held_by_hand(node) || state.is_out_of_service() => Some(outage_cause(node)),
            _ if is_trusted => None,
            Trust::Forced => Some(Cause::ReleasedByForce.as_str()),
            Trust::PartlyTested => Some(Cause::GpusBusy.as_str()),
            Trust::Ungated => Some(Cause::UnsupportedVendor.as_str()),
            Trust::Outdated(change) => Some(Recheck::from(change).as_str()),
            _ => Some(Recheck::of(node).map_or(Cause::GateMissing.as_str(), Recheck::as_str)),
        };
        let offender = node.labels().has(keys::REPEAT_OFFENDER).then_some(Cause::RepeatOffender);
        let further =
            failures.iter().map(|failure| failure.cause).chain(offender).chain(risks.iter().map(|risk| risk.0));
        let mut causes: Vec<&str> = own.into_iter().collect();
        for cause in further.map(Cause::as_str) {
            if !causes.contains(&cause) {
                causes.push(cause);
            }
        }
        let repair = Repair::on(node).filter(|_| !standing.failed.is_empty());
        let (next, remedy) = match risks.first() {
            Some((Cause::NodeCordoned, ..)) if is_trusted => {
                by_person("Find out who has cordoned it, and why", Remedy::describe(node))
            }
            Some(_) if is_trusted || State::of(node).is_none() => {
                by_person("Find the cause", Remedy::triage(node.name()))
            }
            _ => self.next_for(node, gpus, &standing, repair.as_ref(), has_controller),
        };
        let became_ready = node.condition("Ready").and_then(|ready| ready.last_transition_time);
        let tested = record.test.as_ref().map(|test| test.at);
        let since = match (by_hand, risks.first()) {
            (Some(by_hand), _) => Some(by_hand.at),
            (None, Some((_, _, since))) if is_trusted => *since,
            _ if state == State::Failed => repair.iter().map(|repair| repair.started).chain(tested).min(),
            _ if standing.trust == Trust::PartlyTested => tested,
            _ if Recheck::of(node) == Some(Recheck::Reboot) => became_ready.max(tested),
            // The Node does not show when its driver, or the recipe, has changed.
            _ if is_trusted || Recheck::of(node).is_some() || standing.trust.releases() && standing.is_off_recipe() => {
                None
            }
            _ => node.metadata.creation_timestamp,
        };
        let detail = by_hand.map(|by_hand| format!("by {}: {}", by_hand.by, by_hand.reason));
        let detail = detail.or(failures.first().map(|failure| failure.evidence.to_owned()));
        Some(Outlook {
            name: node.name(),
            state,
            causes,
            since: since.or(node.metadata.creation_timestamp.filter(|_| state == State::Failed)),
            has_failed: !standing.failed.is_empty() && standing.trust != Trust::Forced,
            pool: pool_name(node, self.policy),
            gpus: gpus.due().unwrap_or(0),
            takes_work: self.is_in_service(node)
                && !node.spec.unschedulable
                && node.is_ready()
                && !is_held_by_hand(node),
            repair: repair.map(|repair| repair.step),
            detail: detail.or(risks.into_iter().find_map(|risk| risk.1)).map(|detail| one_line(&detail)),
            needs_person: remedy.is_some(),
            next,
            command: None,
            remedy,
        })
    }

    /// What the Node shows against itself, each with its evidence and since when.
    fn risks(&self, node: &Node) -> Vec<(Cause, Option<String>, Option<Timestamp>)> {
        let mut risks = Vec::new();
        if let Some(ready) = node.condition("Ready").filter(|ready| !ready.holds()) {
            risks.push((Cause::NodeNotReady, Some(ready.to_string()), ready.last_transition_time));
        }
        for signal in watch::signals(node, self.policy.watch_for(node)) {
            if signal.action == WatchAction::Quarantine
                || signal.seen.status == Status::Fail
                || signal.seen.cause == Cause::ProviderMaintenance
            {
                risks.push((signal.seen.cause, signal.seen.evidence.into_iter().next(), signal.since));
            }
        }
        if let AgentState::Blind(what) = AgentState::of(node, self.cluster, self.now) {
            risks.push((Cause::AgentBlind, what.into_iter().next(), None));
        }
        if node.spec.unschedulable && self.is_in_service(node) && !node.labels().has(keys::BUSY_UNITS) {
            risks.push((Cause::NodeCordoned, None, None));
        }
        risks
    }

    fn next_for(
        &self,
        node: &Node,
        gpus: &Gpus,
        standing: &Standing,
        repair: Option<&Repair>,
        has_controller: bool,
    ) -> Next {
        let admit = Remedy::admit(node.name());
        let will_be_tested = has_controller && self.tests_unattended();
        let rules = self.policy.rules_for(node);
        match standing.trust {
            _ if is_held_by_hand(node) && !standing.failed.is_empty() => by_person(
                "It has failed, and no repair runs while a person holds it. Once it is rebooted or mended, test it",
                admit,
            ),
            _ if is_held_by_hand(node) => by_person("A person holds it. To test it and release it", admit),
            _ if standing.claim.is_some() => by_itself("A run of admit is testing it"),
            Trust::Failed => self.next_for_failed(node, standing, repair.filter(|_| has_controller), will_be_tested),
            _ if standing.is_off_recipe() => by_person(
                "Bring it in line with the policy's recipe, or change that. To see what is amiss",
                Remedy::kubectl(format!("gpu drift {}", shell_word(node.name()))),
            ),
            Trust::Forced => by_person("It takes work without proof until its next boot. To test it", admit),
            Trust::Ungated => by_itself("There is no probe for its GPUs, and its pool declares no gate"),
            Trust::PartlyTested if will_be_tested => by_itself("The controller tests its busy GPUs as they come free"),
            _ if will_be_tested && Recheck::of(node) == Some(Recheck::Storm) => {
                by_itself("The controller tests it once its fault has cleared")
            }
            _ if will_be_tested && self.due_for_test(node, gpus).is_some() => {
                by_itself(format!("The controller is testing it for {}", standing.missing.join(", ")))
            }
            _ if !standing.missing.is_empty() && !standing.missing.iter().any(|gate| rules.can_test(gate)) => {
                by_person(
                    format!("It waits for someone to open {}. To see how", standing.missing.join(", ")),
                    Remedy::triage(node.name()),
                )
            }
            _ => by_person("Nothing will test it by itself. To test it", admit),
        }
    }

    fn next_for_failed(&self, node: &Node, standing: &Standing, repair: Option<&Repair>, will_be_tested: bool) -> Next {
        let name = node.name();
        let ticket = Remedy::kubectl(format!("gpu triage {} --ticket ticket.md", shell_word(name)));
        let rules = self.policy.repair_for(node);
        if let Some(repair) = repair.filter(|_| rules.mode != RepairMode::Off) {
            let sentence = one_line(&repair.to_string());
            let sentence = format!("I{}", &sentence[1..]);
            return match repair.step {
                Step::Blocked => by_person(format!("{sentence}. To see what runs there"), Remedy::list_work(node)),
                Step::Drained | Step::Stopped => {
                    by_person(format!("{sentence}. For the remedy, and a page for the provider"), ticket)
                }
                _ if repair.paused.is_some() => {
                    by_person(format!("{sentence}. To see the cause"), Remedy::triage(name))
                }
                Step::Waiting => by_itself(match rules.evict_after {
                    Some(after) => format!("{sentence}. Jobs are evicted {} after the failure", Span(after)),
                    None => format!("{sentence}. Nothing is evicted, since repair.evictAfter is not set"),
                }),
                _ => by_itself(sentence),
            };
        }
        if self.is_in_service(node) {
            let caveat = if rules.mode == RepairMode::Off { "" } else { " (a node that you hold is not repaired)" };
            return by_person(format!("It still takes work. To take it out{caveat}"), Remedy::hold(name, "failed"));
        }
        let may_recover = will_be_tested && self.may_recover(node, standing);
        match Need::of(node) {
            _ if node.labels().has(keys::REPEAT_OFFENDER) => {
                by_person("It keeps failing, so have it replaced. A page for the provider", ticket)
            }
            Some(Need { reboot: true, .. }) => {
                let then = if may_recover { "the controller then tests it" } else { "then admit it" };
                by_person(
                    format!("Once no work runs on it, reboot it; {then}"),
                    Remedy::Reboot { node: Some(name.to_owned()), is_held: true },
                )
            }
            Some(Need { replacement_helps: true, .. }) => {
                by_person("Have it mended or replaced. A page for the provider", ticket)
            }
            None if is_failed_by_a_monitor(node) => {
                let then = if may_recover { "the controller tests it" } else { "admit it" };
                let advice =
                    format!("Another monitor's condition starts no repair. Once it clears, {then}. To see the cause");
                by_person(advice, Remedy::triage(name))
            }
            None if rules.mode != RepairMode::Off => by_person(
                "No repair starts, since no reboot or replacement is known to help. To see the cause and its remedy",
                Remedy::triage(name),
            ),
            _ => by_person("To see the cause and its remedy", Remedy::triage(name)),
        }
    }
}
