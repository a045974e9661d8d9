//! The status for people. Nodes that are alike share an entry, so that any fleet fits a screen.

use std::collections::BTreeMap;

use gpugate_gate::outlook::Outlook;
use gpugate_model::{
    gate::State,
    hostlist,
    text::{abridge, age, count, elapsed, one_line},
};
use jiff::Timestamp;

use super::FleetStatus;
use crate::output::lines;

const ENTRIES_SHOWN: usize = 7;
const CONDITIONS_SHOWN: usize = 3;

pub(super) fn render(status: &FleetStatus, wide: bool) -> String {
    let states: Vec<String> = status.counts.iter().map(|(state, nodes)| format!("{nodes} {state}")).collect();
    let nodes = count(status.counts.values().sum::<usize>(), "GPU node");
    let mut out = vec![
        if states.is_empty() { nodes } else { format!("{nodes}: {}", states.join(", ")) },
        format!(
            "GPUs out of service: {} of {}. gpugate's server: {}",
            status.gpus_out_of_service,
            status.gpus,
            one_line(&status.server)
        ),
    ];
    let (entries_shown, conditions_shown) =
        if wide { (usize::MAX, usize::MAX) } else { (ENTRIES_SHOWN, CONDITIONS_SHOWN) };
    let conditions = status.conditions.iter().take(conditions_shown);
    out.extend(conditions.map(|condition| format!("{}: {}", condition.kind, one_line(condition.message))));

    let mut alike = BTreeMap::<_, Vec<&Outlook>>::new();
    for (place, node) in status.nodes.iter().enumerate() {
        let urgency = (node.state != State::Failed, !node.needs_person, node.state);
        // What is said of a repair names that node's pods.
        let next = node.repair.is_none().then_some(&node.next);
        alike
            .entry((urgency, node.takes_work, node.repair, &node.causes, next, wide.then_some(place)))
            .or_default()
            .push(node);
    }
    for nodes in alike.values().take(entries_shown) {
        out.push(String::new());
        out.extend(entry(nodes, status.at));
    }
    let left_out: usize = alike.values().skip(entries_shown).map(Vec::len).sum();
    if left_out > 0 {
        out.extend([String::new(), format!("{} more: add -o wide to see all", count(left_out, "node"))]);
    } else if alike.is_empty() && !status.counts.is_empty() {
        out.push("No node needs attention.".to_owned());
    }
    lines(out)
}

/// The evidence and the command are those of the first of the `nodes`.
fn entry(nodes: &[&Outlook], now: Timestamp) -> Vec<String> {
    let first = nodes[0];
    let title = match (first.state, first.repair, first.takes_work) {
        (State::Failed, Some(step), _) if !step.needs_person() && !first.needs_person => "IN REPAIR",
        (State::Failed, _, true) => "FAILED, IN SERVICE",
        (State::Failed, ..) => "FAILED",
        (State::Held, ..) => "HELD",
        (State::Unverified, ..) => "UNVERIFIED",
        (State::Admitted | State::Adopted, ..) => "AT RISK",
    };
    let names: Vec<&str> = nodes.iter().map(|node| node.name).collect();
    let since = nodes.iter().filter_map(|node| node.since).min();
    let up_to = if nodes.len() > 1 { "up to " } else { "" };
    let since = since.map(|since| format!(", for {up_to}{}", age(elapsed(since, now).as_secs()))).unwrap_or_default();
    let mut out = vec![format!("{title}  {}: {}{since}", hostlist::abridge(&names, 3), abridge(&first.causes, 4))];
    let of_first = if nodes.len() > 1 { format!("{}: ", first.name) } else { String::new() };
    out.extend(first.detail.iter().filter(|detail| !detail.is_empty()).map(|detail| format!("  {of_first}{detail}")));
    out.push(format!("  {}{}", first.next, if first.command.is_some() { ":" } else { "" }));
    let likewise = if nodes.len() > 1 { "   # and the same for the others" } else { "" };
    out.extend(first.command.iter().map(|command| format!("    {command}{likewise}")));
    out
}
