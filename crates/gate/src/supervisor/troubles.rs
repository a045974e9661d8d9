//! The conditions of the policy's status: each kind of trouble, with what to do about it.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_model::{
    finding::Cause,
    gate::State,
    gpus::Gpus,
    health,
    held::Recheck,
    keys,
    object::Node,
    policy::FailingPool,
    remedy::{Kubectl, Remedy},
    repair::{Repair, Step},
    standing::Trust,
    text::{abridge, count, one_line},
    watch::AgentState,
};
use jiff::Timestamp;

use super::replacements::MAX_FAILURES;
use crate::{decider::NodeDecider, outage::is_failed_by_a_monitor};

/// Each failed node that no repair is working on, with the command that replaces it.
pub(super) fn failed_nodes<'a>(nodes: &[(&'a Node, Gpus)]) -> Vec<(&'a str, String)> {
    let failed = nodes.iter().filter(|(node, _)| State::of(node) == Some(State::Failed));
    let failed = failed.filter(|(node, _)| !Repair::on(node).is_some_and(|repair| repair.is_under_way()));
    failed.map(|(node, _)| (node.name(), Kubectl::default().command(&Remedy::replace(node)))).collect()
}

/// Each kind of trouble, the most urgent first, with what to say if it is present. `bad_driver` is a new driver
/// version, and the nodes that have failed on it in a row.
pub(super) fn troubles(
    decider: &NodeDecider,
    nodes: &[(&Node, Gpus)],
    bad_driver: Option<(&String, &BTreeSet<String>)>,
    failing_pools: &[FailingPool],
    storms: &BTreeMap<Cause, Vec<&str>>,
    history_error: Option<&str>,
) -> [(&'static str, Option<String>); 16] {
    let frictions = decider.frictions(nodes.iter().map(|(node, gpus)| (*node, gpus)));
    let friction = |cause| {
        let seen = frictions.iter().find(|seen| seen.cause == cause)?;
        Some(format!(
            "{}. {}. {}: {}",
            seen.message,
            abridge(&seen.evidence, 8),
            seen.advice,
            Kubectl::default().command(&seen.remedy)
        ))
    };
    let bad_driver = bad_driver.map(|(version, nodes)| {
        let names: Vec<&String> = nodes.iter().collect();
        format!(
            "{} in a row failed after changing to driver {version} ({}). Suspect the driver, and stop its rollout",
            count(names.len(), "node"),
            abridge(&names, 5)
        )
    });
    let is_over_budget = |node: &&Node| {
        let is_in_storm = || storms.values().any(|nodes| nodes.binary_search(&node.name()).is_ok());
        Recheck::of(node).is_some_and(|why| why != Recheck::Storm) && decider.is_in_service(node) && !is_in_storm()
    };
    let over_budget: Vec<&str> = nodes.iter().map(|(node, _)| *node).filter(is_over_budget).map(Node::name).collect();
    let over_budget = (!over_budget.is_empty()).then(|| {
        format!("Taking work although they have failed or lack current proof, because their pool's hold.budget is spent: {}", abridge(&over_budget, 5))
    });
    // No test of ours will end these: they wait for a person.
    let unattended =
        nodes.iter().filter(|(node, _)| State::of(node) == Some(State::Unverified) && Recheck::of(node).is_none());
    let unattended = unattended.filter(|(node, gpus)| {
        let standing = decider.standing(node, gpus);
        decider.is_enforced()
            && !matches!(standing.trust, Trust::Ungated | Trust::PartlyTested)
            && !standing.is_off_recipe()
            && decider.due_for_test(node, gpus).is_none()
    });
    let unattended: Vec<&str> = unattended.map(|(node, _)| node.name()).collect();
    let unattended = (!unattended.is_empty()).then(|| {
        format!("Taking work although they were forced or lack a gate: {}. To test them: kubectl gpu admit -l gpugate.dev/state=unverified", abridge(&unattended, 5))
    });
    let unreadable = decider.cluster.policy().and_then(|policy| policy.flaw.as_ref()).map(|flaw| {
        format!("The policy cannot be read, so no node is held, tested or released: {flaw}. To correct it: kubectl edit gpugatepolicy default")
    });
    [
        ("PolicyUnreadable", unreadable),
        ("FaultStorm", fault_storm(storms)),
        ("DriverRolloutFailing", bad_driver),
        ("NewNodesFailing", new_nodes_failing(failing_pools, decider.now)),
        ("OverBudget", over_budget),
        ("RepairNeedsPerson", repair_needs_person(nodes)),
        ("RepeatOffenders", repeat_offenders(nodes)),
        ("NodesFailed", nodes_failed(decider, nodes)),
        ("RecipeViolated", recipe_violated(decider, nodes)),
        ("NodesUnverified", unattended),
        ("AgentsBlind", agents_blind(decider, nodes)),
        ("DriverUpgradeBlocked", friction(Cause::HoldBlocksUpgrade)),
        ("HoldBlocksDaemonSets", friction(Cause::HoldBlocksDaemonset)),
        ("AutoscalerUnaware", friction(Cause::AutoscalerUnaware)),
        ("HoldWaived", friction(Cause::HoldWaived)),
        ("HistoryUnavailable", history_error.map(history_unavailable)),
    ]
}

fn repair_needs_person(nodes: &[(&Node, Gpus)]) -> Option<String> {
    let repairs = nodes.iter().filter_map(|(node, _)| Some((node.name(), Repair::on(node)?)));
    let stuck = repairs.filter(|(_, repair)| repair.step.needs_person());
    let stuck: Vec<String> =
        stuck.map(|(name, repair)| format!("{name} ({})", one_line(&repair.to_string()))).collect();
    (!stuck.is_empty())
        .then(|| format!("Repair can do no more for {}. To see what to do: kubectl gpu status", abridge(&stuck, 3)))
}

fn nodes_failed(decider: &NodeDecider, nodes: &[(&Node, Gpus)]) -> Option<String> {
    let failed = failed_nodes(nodes);
    let names: Vec<&str> = failed.iter().map(|(name, _)| *name).collect();
    // A reboot may yet mend it, or its condition may clear.
    let may_come_back = |node: &Node| {
        Repair::on(node).is_some_and(|repair| repair.step == Step::Waiting) || is_failed_by_a_monitor(node)
    };
    let advice = match failed.iter().find(|(name, _)| !decider.cluster.nodes.get(name).is_some_and(may_come_back)) {
        Some((name, command)) => format!("To replace {name}: {command}"),
        None => "To see what happens next: kubectl gpu status".to_owned(),
    };
    (!names.is_empty()).then(|| format!("Failed, and still costing money: {}. {advice}", abridge(&names, 5)))
}

fn repeat_offenders(nodes: &[(&Node, Gpus)]) -> Option<String> {
    let is_kept_out = |node: &&Node| node.labels().has(keys::REPEAT_OFFENDER) && State::of(node) == Some(State::Failed);
    let names: Vec<&str> = nodes.iter().map(|(node, _)| *node).filter(is_kept_out).map(Node::name).collect();
    Some(format!(
        "Out of service for too many hardware faults: {}. For the provider: kubectl gpu triage {} --ticket ticket.md",
        abridge(&names, 5),
        names.first()?
    ))
}

fn recipe_violated(decider: &NodeDecider, nodes: &[(&Node, Gpus)]) -> Option<String> {
    let is_off_recipe = |(node, gpus): &&(&Node, Gpus)| {
        matches!(State::of(node), Some(State::Held | State::Unverified)) && decider.standing(node, gpus).is_off_recipe()
    };
    let names: Vec<&str> = nodes.iter().filter(is_off_recipe).map(|(node, _)| node.name()).collect();
    (!names.is_empty()).then(|| {
        format!("Not shown to meet the policy's recipe: {}. To see how: kubectl gpu drift", abridge(&names, 5))
    })
}

fn history_unavailable(error: &str) -> String {
    format!(
        "No machine's history is kept, so one that comes back broken is not known: {error}. \
         After an upgrade, apply the chart's CRDs: kubectl apply --server-side --force-conflicts -f CHART/crds"
    )
}

fn fault_storm(storms: &BTreeMap<Cause, Vec<&str>>) -> Option<String> {
    let first = storms.values().next()?.first()?;
    let describe = |(cause, nodes): (&Cause, &Vec<&str>)| {
        format!("{} report {cause} at once ({}).", count(nodes.len(), "node"), abridge(nodes, 5))
    };
    let storms: Vec<String> = storms.iter().map(describe).collect();
    Some(format!(
        "{} No more are taken out for it. Suspect what they share: a monitor, a driver or a switch. To look at one: {}",
        storms.join(" "),
        Kubectl::default().command(&Remedy::probe(first))
    ))
}

fn agents_blind(decider: &NodeDecider, nodes: &[(&Node, Gpus)]) -> Option<String> {
    let why = |(node, _): &(&Node, Gpus)| match AgentState::of(node, decider.cluster, decider.now) {
        AgentState::Blind(what) => Some(format!("{} ({})", node.name(), one_line(&abridge(&what, 1)))),
        AgentState::Absent { .. } if node.is_ready() && !health::is_starting(node, decider.now) => {
            Some(format!("{} (no report)", node.name()))
        }
        _ => None,
    };
    let blind: Vec<String> = nodes.iter().filter_map(why).collect();
    (!blind.is_empty()).then(|| {
        format!(
            "Not fully watched, which is no fault of their GPUs: {}. Read the log of the agent's pod there",
            abridge(&blind, 5)
        )
    })
}

fn new_nodes_failing(pools: &[FailingPool], now: Timestamp) -> Option<String> {
    let describe = |pool: &FailingPool| {
        let pause = match pool.paused_until {
            Some(until) if now < until => {
                format!(" Until {until}, nodes that fail there are labelled {} and not replaced.", keys::KEPT)
            }
            _ => String::new(),
        };
        let (failures, nodes) = (count(pool.failures as usize, "new node"), abridge(&pool.nodes, 5));
        format!(
            "In pool {}, {failures} in a row failed ({nodes}); the last with {}.{pause}",
            pool.name,
            pool.last_failure.trim_end_matches(['.', '!'])
        )
    };
    let pools: Vec<String> = pools.iter().filter(|pool| pool.failures >= MAX_FAILURES).take(5).map(describe).collect();
    (!pools.is_empty()).then(|| {
        let pools = pools.join(" ");
        format!("{pools} Correct what they share. To have them replaced now: kubectl delete nodes -l {}", keys::KEPT)
    })
}
