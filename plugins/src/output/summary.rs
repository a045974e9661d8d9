//! A report for people: coverage, then findings, each with its next command. It fits a screen at any fleet size.

use std::collections::BTreeMap;

use gpugate_model::{
    finding::Status,
    gate::{Forecast, Gate, State},
    policy::Suite,
    report::{Finding, Report, ReportedNode},
    text::{abridge, count},
};

use super::{lines, table::table};

/// The lines that findings may take. The more findings there are, the less each says.
const FINDING_LINES: usize = 30;
const NAMES_SHOWN: usize = 4;

pub(crate) fn render(report: &Report, wide: bool) -> String {
    let mut out = headline(report);
    if wide && !report.nodes.is_empty() {
        out.push(String::new());
        out.extend(node_table(&report.nodes));
    }
    if let Some(forecasts) = &report.preflight {
        out.push(String::new());
        out.extend(preflight(forecasts, wide));
    }
    let room = if wide { usize::MAX } else { (FINDING_LINES / report.findings.len().max(1)).max(2) };
    let shown = if wide { usize::MAX } else { FINDING_LINES / 2 };
    for (index, finding) in report.findings.iter().take(shown).enumerate() {
        out.extend((index == 0 || room >= 5).then(String::new));
        out.extend(finding_lines(finding, room));
    }
    if report.findings.len() > shown {
        out.push(format!("{} more: add -o wide to see them", report.findings.len() - shown));
    }
    out.extend(outcome(report));
    lines(out)
}

fn headline(report: &Report) -> Vec<String> {
    let verdicts = [
        (Status::Fail, "failed"),
        (Status::Incomplete, "incomplete"),
        (Status::Warn, "passed with warnings"),
        (Status::Pass, "passed"),
    ];
    let tally = verdicts.iter().filter_map(|(status, word)| {
        let nodes = report.nodes.iter().filter(|node| node.verdict == *status).count();
        (nodes > 0).then(|| format!("{nodes} {word}"))
    });
    let (verdict, nodes) = (report.verdict.as_str().to_uppercase(), count(report.nodes.len(), "node"));
    let Some(suite) = report.suite else { return vec![format!("{verdict}  {nodes}, not tested")] };

    let coverage = report.coverage;
    let gpus = match suite {
        Suite::Quick => {
            format!("none of {} tested: the quick suite only reads the API", coverage.total())
        }
        Suite::Standard => format!(
            "{} of {} tested, {} busy, {} untested",
            coverage.tested,
            coverage.total(),
            coverage.busy,
            coverage.untested
        ),
    };
    let skipped: Vec<String> =
        report.not_applicable.iter().map(|(gate, nodes)| format!("{gate} on {}", count(*nodes, "node"))).collect();
    let skipped = if skipped.is_empty() { String::new() } else { format!(". Not applicable: {}", skipped.join(", ")) };
    [
        format!(
            "{verdict}  {nodes}: {} (suite {suite}; policy: {})",
            tally.collect::<Vec<_>>().join(", "),
            report.policy
        ),
        format!("GPUs: {gpus}{skipped}"),
    ]
    .into_iter()
    .chain(
        (!report.not_checked.is_empty())
            .then(|| format!("Not in the files, so not checked: {}", report.not_checked.join(", "))),
    )
    .collect()
}

/// The finding in at most `room` lines, which must be two or more.
fn finding_lines(finding: &Finding, room: usize) -> Vec<String> {
    let is_wide = room == usize::MAX;
    let nodes = match finding.nodes.len() {
        0 => String::new(),
        _ => format!(" [{}]", abridge(&finding.nodes, if is_wide { usize::MAX } else { NAMES_SHOWN })),
    };
    let mut out =
        vec![format!("{} {}: {}{nodes}", finding.status.as_str().to_uppercase(), finding.cause, finding.message)];
    let evidence = if is_wide { usize::MAX } else { (room - 2).min(1).max(room.saturating_sub(4).min(2)) };
    out.extend(finding.evidence.iter().take(evidence).map(|line| format!("  {line}")));
    out.extend((room >= 4).then(|| format!("  {}:", finding.advice)));
    out.push(format!("    {}", finding.command));
    out
}

fn node_table(nodes: &[ReportedNode]) -> Vec<String> {
    let gate = |gate: Gate| {
        move |node: &ReportedNode| node.result.gates.get(&gate).map(ToString::to_string).unwrap_or_default()
    };
    let gates: Vec<_> = Gate::ALL.iter().map(|own| (own.as_str().to_uppercase(), gate(*own))).collect();
    let mut columns: Vec<super::table::Column<ReportedNode>> = vec![
        ("NODE", &|node| node.result.name.clone()),
        ("ACCELERATOR", &|node| node.result.accelerator.clone().unwrap_or_default()),
        ("VERDICT", &|node| node.verdict.to_string()),
        ("TESTED", &|node| format!("{}/{}", node.result.coverage.tested, node.result.coverage.total())),
        ("STATE", &|node| node.result.state.map(|state| state.to_string()).unwrap_or_default()),
    ];
    columns.extend(gates.iter().map(|(heading, cell)| (heading.as_str(), cell as _)));
    table(nodes, &columns)
}

/// What installing the gate would do, for each kind of node or, if `wide`, for each node.
fn preflight(forecasts: &[Forecast], wide: bool) -> Vec<String> {
    let mut alike = BTreeMap::<_, Vec<&str>>::new();
    for forecast in forecasts {
        alike
            .entry((wide.then_some(&forecast.name), forecast.state, &forecast.hold, &forecast.labels))
            .or_default()
            .push(&forecast.name);
    }
    let rows: Vec<_> = alike.into_iter().collect();
    table(
        &rows,
        &[
            ("NODES", &|(_, names)| abridge(names, 2)),
            ("WOULD BE", &|((_, state, ..), _)| state.to_string()),
            ("A NEW ONE IS HELD BY", &|((.., hold, _), _)| hold.as_deref().unwrap_or("nothing").to_owned()),
            ("NEW LABELS", &|((.., labels), _)| {
                labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
            }),
        ],
    )
}

/// What `admit` changed.
fn outcome(report: &Report) -> Vec<String> {
    let Some(gain) = report.schedulable_gpus else { return Vec::new() };
    let states = [
        (State::Admitted, "Admitted"),
        (State::Adopted, "Left in service"),
        (State::Unverified, "Unverified"),
        (State::Held, "Held"),
        (State::Failed, "Failed"),
    ];
    let by_state = states.iter().filter_map(|(state, title)| {
        let nodes = report.nodes.iter().filter(|node| node.result.state == Some(*state));
        let names: Vec<&str> = nodes.map(|node| node.result.name.as_str()).collect();
        (!names.is_empty()).then(|| format!("{title}: {}", abridge(&names, 2 * NAMES_SHOWN)))
    });
    let change = i64::from(gain.after) - i64::from(gain.before);
    let total = format!("Schedulable GPUs: {} -> {} ({change:+})", gain.before, gain.after);
    std::iter::once(String::new()).chain(by_state).chain([total]).collect()
}
