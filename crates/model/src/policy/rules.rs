use std::time::Duration;

use super::{Autoscaler, Budget, ExtraGate, PolicySpec, Stance, Suite};
use crate::{keys, object::Node};

/// The policy as it applies to one node.
#[derive(Clone, Debug, PartialEq)]
pub struct Rules<'a> {
    /// The policy's pool that selects the node.
    pub pool: Option<&'a str>,
    /// The checks that it must pass.
    pub suite: Suite,
    /// How long it must stay healthy.
    pub stability: Duration,
    /// What added it.
    pub autoscaler: Autoscaler,
    /// The gates that others open.
    pub gates: Vec<&'a ExtraGate>,
    /// What to do about the operator's driver, if it has NVSwitches.
    pub operator_on_nvswitch: Stance,
    /// How many nodes of its pool may be taken out of service.
    pub budget: Budget,
    /// The key of its hold taint.
    pub hold_taint: &'a str,
}

impl PolicySpec {
    /// The settings for `node`.
    pub fn rules_for(&self, node: &Node) -> Rules<'_> {
        let pool = self.pools.iter().find(|pool| pool.selector.matches(node.labels()));
        let autoscaler = pool.and_then(|pool| pool.autoscaler).unwrap_or(self.autoscaler);
        let (default_key, default_window) = match autoscaler {
            Autoscaler::None => (keys::HOLD_TAINT, Duration::from_mins(2)),
            // Someone's pod is waiting for an autoscaled node.
            Autoscaler::ClusterAutoscaler => (keys::HOLD_TAINT_CLUSTER_AUTOSCALER, Duration::from_secs(30)),
            Autoscaler::Karpenter => (keys::HOLD_TAINT_KARPENTER, Duration::from_secs(30)),
        };
        let stance = pool.and_then(|pool| pool.driver.operator_on_nvswitch).or(self.driver.operator_on_nvswitch);
        let mut rules = Rules {
            pool: pool.map(|pool| pool.name.as_str()),
            suite: pool.and_then(|pool| pool.suite).unwrap_or(self.suite),
            stability: pool.and_then(|pool| pool.stability).or(self.stability).map_or(default_window, |span| span.0),
            autoscaler,
            gates: self.gates.iter().chain(pool.into_iter().flat_map(|pool| &pool.gates)).collect(),
            // NVIDIA supports this set-up; it is on Nebius that it is known to fail.
            operator_on_nvswitch: stance.unwrap_or(if node.is_nebius() { Stance::Deny } else { Stance::Warn }),
            budget: pool.and_then(|pool| pool.budget).unwrap_or(self.hold.budget),
            hold_taint: self.hold.taint_key.as_deref().unwrap_or(default_key),
        };
        if let Some(also) = self.also.as_deref() {
            let more = also.rules_for(node);
            rules.suite = rules.suite.max(more.suite);
            rules.gates.extend(more.gates);
            rules.operator_on_nvswitch = rules.operator_on_nvswitch.max(more.operator_on_nvswitch);
            if also.stability.is_some() || more.pool.is_some() {
                rules.stability = rules.stability.max(more.stability);
            }
        }
        rules
    }

    /// This policy, also demanding whatever `file` demands. The file can relax nothing.
    #[must_use]
    pub fn tightened_by(&self, file: Self) -> Self {
        Self { probes: file.probes.or(&self.probes), also: Some(Box::new(file)), ..self.clone() }
    }
}

impl super::ProbeSpec {
    /// These settings, with `fallback`'s where these have none.
    #[must_use]
    pub fn or(&self, fallback: &Self) -> Self {
        let pick = |own: &Option<String>, other: &Option<String>| own.clone().or_else(|| other.clone());
        Self {
            namespace: pick(&self.namespace, &fallback.namespace),
            image: pick(&self.image, &fallback.image),
            registry_mirror: pick(&self.registry_mirror, &fallback.registry_mirror),
            pull_secrets: if self.pull_secrets.is_empty() { &fallback.pull_secrets } else { &self.pull_secrets }
                .clone(),
            runtime_class: pick(&self.runtime_class, &fallback.runtime_class),
            run_as_user: self.run_as_user.or(fallback.run_as_user),
        }
    }
}
