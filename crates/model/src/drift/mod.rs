//! Compares the nodes that ought to be alike.

mod findings;
mod rollout;

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;

pub use self::findings::{Differences, differences};
use crate::{
    catalogue::{Form, Product},
    constraint::Attribute,
    gpus::Gpus,
    health, hostlist,
    object::Node,
    placement::node_group,
    policy::PolicySpec,
    profile::{NONE, Profile, Value},
    report::{ComparedGroup, Comparison, Group, Spread, Variant},
    snapshot::Snapshot,
    text::one_line,
};

/// The group that `node` is compared with.
pub fn group_of(node: &Node, gpus: &Gpus, policy: &PolicySpec) -> Group {
    let of_slurm = node.bare.as_ref().and_then(|bare| bare.partitions.as_deref());
    Group {
        pool: policy.rules_for(node).pool.or(of_slurm).map(one_line),
        node_group: node_group(node).map(one_line),
        model: gpus.product.clone().map(model_name),
    }
}

/// A card has other firmware and another power limit than the same GPU on a baseboard.
fn model_name(product: Product) -> String {
    let has_several_forms = product.model.is_some_and(|model| model.switching.is_some());
    let form = product.form.filter(|form| has_several_forms && matches!(form, Form::Pcie | Form::Nvl));
    let name = product.whole().accelerator();
    form.map_or_else(|| name.clone(), |form| format!("{name}-{form}"))
}

/// Compares each of `nodes` with the others of its group.
pub fn compare<'a>(
    nodes: impl IntoIterator<Item = (&'a Node, Gpus)>,
    cluster: &'a Snapshot,
    policy: &PolicySpec,
    now: Timestamp,
) -> Vec<ComparedGroup> {
    let mut groups = BTreeMap::<Group, Vec<(&Node, Gpus)>>::new();
    for (node, gpus) in nodes {
        groups.entry(group_of(node, &gpus, policy)).or_default().push((node, gpus));
    }
    let compare_group = |(group, mut members): (Group, Vec<(&Node, Gpus)>)| {
        members.sort_by_cached_key(|(node, _)| hostlist::natural_order(node.name()));
        let mut tallies: Vec<Tally> = Attribute::compared().map(Tally::new).collect();
        for (place, (node, gpus)) in members.iter().enumerate() {
            // A profile holds a node's whole record, so only one is kept at a time.
            let profile = Profile::in_cluster(node, gpus, cluster);
            let is_starting = health::is_starting(node, now);
            for tally in &mut tallies {
                tally.add(place, &profile, is_starting);
            }
        }
        let attributes = tallies.into_iter().filter_map(|tally| tally.conclude(&members, cluster, now)).collect();
        ComparedGroup { group, node_count: members.len(), attributes }
    };
    groups.into_iter().map(compare_group).collect()
}

/// The members of a group, by their places, sorted by their value of one attribute.
struct Tally {
    attribute: Attribute,
    known: BTreeMap<Vec<String>, Vec<usize>>,
    unknown: Vec<usize>,
    to_learn: Option<&'static str>,
}

impl Tally {
    fn new(attribute: Attribute) -> Self {
        Self { attribute, known: BTreeMap::new(), unknown: Vec::new(), to_learn: None }
    }

    fn add(&mut self, place: usize, profile: &Profile, is_starting: bool) {
        let value = match profile.value(self.attribute) {
            // Its pod may be still to come.
            Value::Known(images) if is_starting && self.attribute.component().is_some() && images == [NONE] => {
                Value::Unknown
            }
            value => value,
        };
        match value {
            Value::Known(values) => self.known.entry(values).or_default().push(place),
            Value::Unknown => {
                self.unknown.push(place);
                self.to_learn = Some(profile.way_to_learn(self.attribute));
            }
            Value::NotApplicable => {}
        }
    }

    /// `None` if the attribute does not apply to the group, or is the image of a component that it does not run.
    fn conclude(self, members: &[(&Node, Gpus)], cluster: &Snapshot, now: Timestamp) -> Option<Comparison> {
        let Self { attribute, known, unknown, to_learn } = self;
        let is_absent = known.keys().all(|values| attribute.component().is_some() && values == &[NONE]);
        if is_absent && (unknown.is_empty() || !known.is_empty()) {
            return None;
        }
        let mut known: Vec<(Vec<String>, Vec<usize>)> = known.into_iter().collect();
        known.sort_by_key(|(_, places)| Reverse(places.len()));
        let known_count: usize = known.iter().map(|(_, places)| places.len()).sum();

        let mut rollout = None;
        let spread = match &known[..] {
            [] => Spread::Unknown,
            [_] => Spread::Same,
            [(_, most), ..] => {
                let profile = |place: &usize| Profile::in_cluster(members[*place].0, &members[*place].1, cluster);
                let sides: Vec<Vec<Profile>> =
                    known.iter().map(|(_, places)| places.iter().map(profile).collect()).collect();
                rollout = rollout::sign(attribute, &sides, now);
                match rollout {
                    Some(_) => Spread::Rollout,
                    None if is_clear_majority(most.len(), known_count) => Spread::Outliers,
                    None => Spread::Split,
                }
            }
        };
        let names = |places: &[usize]| places.iter().map(|place| members[*place].0.name().to_owned()).collect();
        let variant = |(values, places): (Vec<String>, Vec<usize>)| Variant {
            values,
            count: places.len(),
            nodes: if places.len() == members.len() { Vec::new() } else { names(&places) },
        };
        Some(Comparison {
            name: attribute,
            spread,
            variants: known.into_iter().map(variant).collect(),
            rollout,
            unknown_on: (!unknown.is_empty()).then(|| hostlist::compress::<String>(&names(&unknown))),
            unknown_count: unknown.len(),
            to_learn,
        })
    }
}

/// Two thirds: with less, it is as likely that the others are right.
fn is_clear_majority(most: usize, all: usize) -> bool {
    most * 3 >= all * 2
}
