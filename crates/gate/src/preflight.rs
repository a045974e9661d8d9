//! How the hold fits a cluster. `verify --preflight` shows it before installing, and the policy's status after.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_model::{
    finding::{Cause, Observation, Status},
    gate::State,
    gpus::Gpus,
    held::is_schedulable,
    keys,
    object::{DaemonSet, Deployment, Node, Taint},
    policy::{Autoscaler, HoldMethod},
    remedy::Remedy,
    report::Forecast,
    snapshot::Snapshot,
    standing::Trust,
    text::{abridge, shell_word},
    upgrade,
};

use crate::{
    NodeDecider, autoscaling,
    hold::{self, Form, Reason},
    naming,
};

impl<'a> NodeDecider<'a> {
    /// What enforcing the policy from now on would do to `node`.
    pub fn forecast(&self, node: &Node, gpus: &Gpus) -> Forecast {
        let mut named = node.clone();
        naming::name(&mut named, gpus);
        naming::name_for_skypilot(&mut named);
        let changed = named.labels().iter().filter(|(key, value)| node.labels().get(key) != Some(value));
        let mut settled = node.clone();
        self.settle(&mut settled, gpus, (!self.is_in_service(node)).then_some(Reason::Starting));
        Forecast {
            name: node.name().to_owned(),
            state: match State::of(&settled) {
                _ if self.would_fail(node, gpus).is_some() => State::Failed,
                Some(state) if !self.would_adopt(node, gpus) => state,
                _ => State::Adopted,
            },
            hold: match self.form_for_new(node, gpus, self.cluster.nodes.iter()) {
                Some(Form::Taint(key) | Form::TaintAndCordon(key)) => Some(key),
                Some(Form::Cordon) => Some("cordon".to_owned()),
                Some(Form::Waived(_)) | None => None,
            },
            labels: changed.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        }
    }

    /// The signal for which enforcing the policy would fail `node`.
    pub fn would_fail(&self, node: &Node, gpus: &Gpus) -> Option<Observation> {
        let trust = if self.would_adopt(node, gpus) { Trust::Adopted } else { self.standing(node, gpus).trust };
        self.new_accusation(node, trust).or_else(|| self.failing_suspicion(node, trust)).map(|signal| signal.seen)
    }

    fn would_adopt(&self, node: &Node, gpus: &Gpus) -> bool {
        let is_known = node.labels().has(keys::PROOF) || self.standing(node, gpus).trust != Trust::Unproven;
        !is_known && self.is_in_service(node)
    }

    /// The hold that a new node like `node` would get; `None` if it has no gate to pass.
    fn form_for_new(&self, node: &Node, gpus: &Gpus, fleet: impl Iterator<Item = &'a Node> + Clone) -> Option<Form> {
        let rules = self.policy.rules_for(node);
        let is_gated = self.has_own_gates(node, gpus) || !rules.gates.is_empty();
        is_gated.then(|| hold::choose(node, Reason::Starting, &rules, &self.policy.hold, self.cluster, fleet))
    }

    /// What keeps the hold from working as it should for `nodes`.
    pub fn frictions<'n>(&self, nodes: impl Iterator<Item = (&'n Node, &'n Gpus)>) -> Vec<Observation> {
        let (mut blocked, mut unaware, mut waived) = (BTreeMap::new(), BTreeSet::new(), None);
        let karpenter_has_a_pool = self.cluster.nodes.iter().any(|node| node.labels().has("karpenter.sh/nodepool"));
        let schedulable: Vec<&Node> =
            self.cluster.nodes.iter().filter(|node| is_schedulable(node, &self.policy.hold)).collect();
        for (node, gpus) in nodes {
            let Some(form) = self.form_for_new(node, gpus, schedulable.iter().copied()) else { continue };
            let rules = self.policy.rules_for(node);
            let hold_taint = autoscaling::hold_taint(node, &rules, &self.policy.hold, self.cluster);
            let quarantine =
                autoscaling::quarantine_taint(autoscaling::autoscaler_of(node, &rules, self.cluster), self.cluster);

            let taints: &[&str] =
                if self.policy.hold.method == HoldMethod::Cordon { &[] } else { &[hold_taint, quarantine] };
            for &key in taints {
                for set in hold::blocked_daemon_sets(node, key, self.cluster) {
                    blocked
                        .entry(set.metadata.qualified_name())
                        .or_insert_with(|| (toleration_setting(set), BTreeSet::new()))
                        .1
                        .insert(key);
                }
            }
            unaware.extend(
                self.unaware_autoscaler(node, hold_taint, karpenter_has_a_pool)
                    .map(|autoscaler| (autoscaler, hold_taint)),
            );
            if let Form::Waived(why) = form {
                let is_blocked = hold::blocked_daemon_sets(node, hold_taint, self.cluster).next().is_some();
                if waived.is_none() && !is_blocked {
                    waived = Some(format!("{}: {why}", node.name()));
                }
            }
        }
        let waived = waived.map(|why| {
            Observation::new(
                Cause::HoldWaived,
                Status::Warn,
                "a GPU node is not held, because the cluster's own Deployments need it",
            )
            .evidence(why)
            .remedy(
                "Add a node without GPUs, or let those Deployments tolerate the hold",
                Remedy::kubectl("get deployments -A"),
            )
        });
        let unaware = unaware.into_iter().map(|(autoscaler, key)| unaware_observation(autoscaler, key, self.cluster));
        blocked_observation(&blocked)
            .into_iter()
            .chain(unaware)
            .chain(waived)
            .chain(upgrade::blocked_by_our_cordons(self.cluster))
            .collect()
    }

    /// The autoscaler that may answer a hold on `node` by buying another node.
    fn unaware_autoscaler(&self, node: &Node, key: &str, karpenter_has_a_pool: bool) -> Option<Autoscaler> {
        if node.is_karpenters() && self.policy.rules_for(node).autoscaler != Some(Autoscaler::None) {
            return (!key.starts_with("readiness.k8s.io/")).then_some(Autoscaler::Karpenter);
        }
        let is_prefixed =
            ["startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/"]
                .iter()
                .any(|prefix| key.starts_with(prefix));
        let is_unaware = |deployment: &Deployment| match deployment.autoscaler()? {
            autoscaler @ Autoscaler::Karpenter => {
                (!key.starts_with("readiness.k8s.io/") && !karpenter_has_a_pool).then_some(autoscaler)
            }
            autoscaler => (!is_prefixed && !deployment.pod().declares_startup_taint(key)).then_some(autoscaler),
        };
        let is_deployed = |deployment: &Deployment| deployment.autoscaler() == Some(Autoscaler::ClusterAutoscaler);
        if self.policy.rules_for(node).autoscaler == Some(Autoscaler::None) {
            // A pool that the policy calls fixed is taken at its word.
            None
        } else if self.cluster.autoscaler_statuses.iter().next().is_some()
            && !self.cluster.deployments.iter().any(is_deployed)
        {
            (!is_prefixed).then_some(Autoscaler::ClusterAutoscaler)
        } else {
            self.cluster.deployments.iter().find_map(is_unaware)
        }
    }
}

/// The Helm value that gives `set` a toleration, where its chart is known.
fn toleration_setting(set: &DaemonSet) -> Option<&'static str> {
    let by_operator = set.pod().node_selector.under("nvidia.com/gpu.deploy.").next().is_some();
    match set.component()?.title {
        "node feature discovery" => Some("node-feature-discovery.worker.tolerations"),
        "DRA driver" => Some("kubeletPlugin.tolerations"),
        _ => by_operator.then_some("daemonsets.tolerations"),
    }
}

fn blocked_observation(blocked: &BTreeMap<String, (Option<&str>, BTreeSet<&str>)>) -> Option<Observation> {
    let (first, _) = blocked.first_key_value()?;
    let keys: BTreeSet<&str> = blocked.values().flat_map(|(_, keys)| keys).copied().collect();
    // The GPU Operator's value replaces its default, so that is repeated.
    let tolerations =
        ["nvidia.com/gpu"].into_iter().chain(keys).map(|key| serde_json::json!({"key": key, "operator": "Exists"}));
    let tolerations: serde_json::Value = tolerations.collect();
    let settings: BTreeSet<&str> = blocked.values().filter_map(|(setting, _)| *setting).collect();
    let (namespace, name) = first.split_once('/').unwrap_or_default();
    let command = if settings.is_empty() {
        Remedy::kubectl(format!("edit daemonset -n {} {}", shell_word(namespace), shell_word(name)))
    } else {
        let flags =
            settings.iter().map(|setting| format!(" --set-json {}", shell_word(&format!("{setting}={tolerations}"))));
        Remedy::shell(format!("helm upgrade RELEASE CHART --reuse-values{}", flags.collect::<String>()))
    };
    let message = "DaemonSets that GPU nodes need do not tolerate the hold, so `auto` cordons instead, and leaves new autoscaled nodes unheld";
    let seen =
        Observation::new(Cause::HoldBlocksDaemonset, Status::Warn, message).remedy("Add the tolerations", command);
    let lacks = |(name, (_, keys)): (&String, &(_, BTreeSet<&str>))| {
        format!("DaemonSet {name} lacks {}", keys.iter().copied().collect::<Vec<_>>().join(", "))
    };
    Some(blocked.iter().map(lacks).fold(seen, Observation::evidence))
}

fn unaware_observation(autoscaler: Autoscaler, key: &str, cluster: &Snapshot) -> Observation {
    let message = format!("{autoscaler} may buy another node for each one that is held");
    let seen = Observation::new(Cause::AutoscalerUnaware, Status::Warn, message)
        .evidence(format!("It is not known to take {key} for a startup taint"));
    if !keys::TAINTS.contains(&key) {
        let how = if autoscaler == Autoscaler::Karpenter { "its NodePool's startupTaints" } else { "--startup-taint" };
        return seen.remedy(
            format!("Name the key in {how}, or do without hold.taintKey"),
            Remedy::kubectl("edit gpugatepolicy default"),
        );
    }
    // Naming the autoscaler before its key is tolerated would leave new nodes with no hold at all.
    let known = Taint::no_schedule(autoscaler.hold_taint());
    let intolerant: Vec<&DaemonSet> = cluster.daemon_sets.iter().filter(|set| !set.pod().tolerates(&known)).collect();
    if let Some(first) = intolerant.first() {
        let names: Vec<String> = intolerant.iter().map(|set| set.metadata.qualified_name()).collect();
        let advice =
            format!("Let those DaemonSets tolerate {}, and only then name the autoscaler in the policy", known.key);
        return seen
            .evidence(format!("its own key is not tolerated by {}", abridge(&names, 3)))
            .remedy(advice, Remedy::kubectl_on("edit daemonset", &first.metadata));
    }
    seen.remedy(
        "Use the key that it knows, for the whole policy or for its pools",
        Remedy::shell(format!(
            "helm upgrade gpugate CHART --reset-then-reuse-values --set policy.autoscaler={autoscaler}"
        )),
    )
}
