//! A comparison for people: one line for each thing that differs, and then what is not known.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_model::{
    constraint::Attribute,
    finding::Cause,
    hostlist,
    report::{ComparedGroup, Comparison, Report, Spread, Variant},
    text::count,
};

use super::{lines, summary};

const NAMES_SHOWN: usize = 3;
const VARIANTS_SHOWN: usize = 4;
/// Of the groups in which nothing differs.
const GROUPS_SHOWN: usize = 5;

pub(super) fn headline(report: &Report) -> Vec<String> {
    let differences = report.drift.iter().flat_map(|group| &group.attributes).filter(|compared| compared.differs());
    let differences = match differences.count() {
        0 if report.drift.iter().all(|group| group.node_count == 1) => "no node has a peer to compare with".to_owned(),
        0 => "nothing that is known differs".to_owned(),
        number => count(number, "difference"),
    };
    let (nodes, groups) = (count(report.nodes.len(), "node"), count(report.drift.len(), "group"));
    let recipe = report.recipe.as_ref().map(|recipe| {
        let with = |cause| report.findings.iter().filter(|finding| finding.cause == cause).count();
        match (with(Cause::RecipeViolation), with(Cause::RecipeIncomplete)) {
            (0, 0) => format!(". The recipe ({recipe}) is met"),
            (broken, open) => format!(". Of the recipe ({recipe}): {broken} broken, {open} not evaluated"),
        }
    });
    let recipe = recipe.unwrap_or_default();
    let verdict = report.verdict.as_str().to_uppercase();
    let not_checked =
        (!report.not_checked.is_empty()).then(|| format!("Not checked: {}", report.not_checked.join("; ")));
    [format!("{verdict}  {nodes} in {groups}: {differences}{recipe}")].into_iter().chain(not_checked).collect()
}

pub(super) fn render(report: &Report, wide: bool) -> String {
    let mut out = headline(report);
    let (differing, alike): (Vec<_>, Vec<_>) =
        report.drift.iter().partition(|group| group.attributes.iter().any(Comparison::differs));
    let shown = if wide { alike.len() } else { alike.len().min(GROUPS_SHOWN) };
    for group in differing.iter().chain(&alike[..shown]) {
        out.extend([String::new(), title(group)]);
        let rows = rows(group, wide);
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        out.extend(rows.iter().map(|(name, text)| format!("  {name:width$}  {text}")));
    }
    if shown < alike.len() {
        let more = count(alike.len() - shown, "more group");
        out.extend([String::new(), format!("Nothing differs in {more}: add -o wide to see them")]);
    }
    let to_learn = ways_to_learn(&report.drift);
    out.extend((!to_learn.is_empty()).then(String::new).into_iter().chain(to_learn));
    let findings: Vec<_> = report.findings.iter().filter(|finding| finding.cause != Cause::Drift).collect();
    out.extend(summary::findings(&findings, wide));
    lines(out)
}

pub(super) fn title(group: &ComparedGroup) -> String {
    let alone = if group.node_count == 1 { ", with none to compare it with" } else { "" };
    format!("{}: {}{alone}", group.group, count(group.node_count, "node"))
}

/// A heading and a text for each difference, then for what is the same and what is unknown.
pub(super) fn rows(group: &ComparedGroup, wide: bool) -> Vec<(&'static str, String)> {
    let mut rows: Vec<(&str, String)> = Vec::new();
    let (mut same, mut unknown) = (Vec::new(), BTreeMap::<String, Vec<&str>>::new());
    for compared in &group.attributes {
        let name = compared.name.as_str();
        match &compared.variants[..] {
            [] => {}
            [only] if wide && only.count == group.node_count => rows.push((name, only.to_string())),
            [only] if wide => rows.push((name, format!("{only} on {}", count(only.count, "node")))),
            [_] if compared.unknown_count > 0 => {}
            [_] => same.push(name),
            _ => rows.push((name, difference(compared, wide))),
        }
        let place = match &compared.unknown_on {
            None => continue,
            Some(_) if compared.unknown_count == group.node_count => String::new(),
            Some(hosts) if wide || hosts.len() <= 60 => format!(" on {hosts}"),
            Some(_) => format!(" on {}", count(compared.unknown_count, "node")),
        };
        unknown.entry(place).or_default().push(name);
    }
    rows.extend((!same.is_empty() && group.node_count > 1).then(|| ("the same", listed(&same))));
    rows.extend(unknown.iter().map(|(place, names)| ("unknown", format!("{}{place}", listed(names)))));
    rows
}

/// `names`, with one entry in place of several images.
fn listed(names: &[&str]) -> String {
    let (images, others): (Vec<&str>, Vec<&str>) = names.iter().partition(|name| name.starts_with("image."));
    let counted = format!("{} images of the GPU stack", images.len());
    let images = if images.len() > 1 { vec![counted.as_str()] } else { images };
    [others, images].concat().join(", ")
}

fn difference(compared: &Comparison, wide: bool) -> String {
    let (names, most) = if wide { (usize::MAX, usize::MAX) } else { (NAMES_SHOWN, VARIANTS_SHOWN) };
    let with_nodes = |variant: &Variant| {
        let hosts = if wide { hostlist::compress(&variant.nodes) } else { hostlist::abridge(&variant.nodes, names) };
        format!("{variant} on {hosts}")
    };
    let all = |variants: &[Variant]| {
        let shown: Vec<String> = variants.iter().take(most).map(with_nodes).collect();
        let more = variants.len() - shown.len();
        shown.into_iter().chain((more > 0).then(|| count(more, "more value"))).collect::<Vec<_>>().join("; ")
    };
    match (compared.spread, &compared.variants[..], &compared.rollout) {
        (Spread::Outliers, [usual, others @ ..], _) => {
            format!("usually {usual} ({}); {}", count(usual.count, "node"), all(others))
        }
        (_, variants, Some(sign)) => format!("a rollout is under way: {} ({sign})", all(variants)),
        (_, variants, None) => format!("no clear majority: {}", all(variants)),
    }
}

pub(super) fn ways_to_learn(groups: &[ComparedGroup]) -> Vec<String> {
    let mut by_way = BTreeMap::<&str, BTreeSet<Attribute>>::new();
    for compared in groups.iter().flat_map(|group| &group.attributes) {
        if let Some(way) = compared.to_learn {
            by_way.entry(way).or_default().insert(compared.name);
        }
    }
    let line = |(way, names): (&str, BTreeSet<Attribute>)| {
        format!("To learn {}: {way}", listed(&names.iter().map(|name| name.as_str()).collect::<Vec<_>>()))
    };
    by_way.into_iter().map(line).collect()
}
