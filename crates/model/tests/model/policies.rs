use std::time::Duration;

use gpugate_model::policy::{PolicySpec, Stance};
use serde_json::{Value, json};

use crate::fixtures::{h100, labelled, typed};

fn read(spec: &Value) -> Result<PolicySpec, String> {
    let document = json!({"apiVersion": "gpugate.dev/v1alpha1", "kind": "GpuGatePolicy", "spec": spec});
    PolicySpec::from_document(&document).map_err(|error| error.to_string())
}

#[test]
fn a_bad_policy_is_refused_with_its_path() {
    let cases = [
        (json!({"stabilty": "1m"}), "spec.stabilty: unknown field"),
        (json!({"stability": "soon"}), "spec.stability: \"soon\" is not a duration"),
        (json!({"hold": {"method": "evict"}}), "spec.hold.method: unknown variant `evict`"),
        (
            json!({"pools": [{"name": "a", "selector": {}, "suite": "quick"}]}),
            "spec.pools[0].suite: quick sets no gates",
        ),
        (json!({"pools": [{"name": "a", "selector": {"pool": "a"}}]}), "spec.pools.0.selector.pool: unknown field"),
        (json!({"gates": [{"name": "proof"}]}), "spec.gates[0].name: this name is reserved"),
        (json!({"hold": {"taintKey": "nvidia.com/gpu"}}), "spec.hold.taintKey: this key is someone else's"),
        (json!({"hold": {"taintKey": "not a key"}}), "spec.hold.taintKey: not a valid"),
    ];
    for (spec, expected) in cases {
        let error = read(&spec).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn the_first_pool_that_selects_a_node_overrides_the_policy() {
    let pool = |name: &str| json!({"name": name, "selector": {"matchLabels": {"pool": "burst"}}, "autoscaler": "karpenter", "gates": [{"name": name}]});
    let policy = read(&json!({"gates": [{"name": "site"}], "pools": [pool("first"), pool("second")]})).unwrap();

    let rules = policy.rules_for(&typed(&labelled(h100("a"), &json!({"pool": "burst"}))));
    assert_eq!((rules.stability, rules.hold_taint), (Duration::from_secs(30), "readiness.k8s.io/gpugate"));
    assert_eq!(rules.gates.iter().map(|gate| &gate.name).collect::<Vec<_>>(), ["site", "first"]);
    let rules = policy.rules_for(&typed(&h100("b")));
    assert_eq!((rules.stability, rules.hold_taint, rules.gates.len()), (Duration::from_mins(2), "gpugate.dev/hold", 1));
}

#[test]
fn a_file_adds_to_the_clusters_demands_and_relaxes_none() {
    let cluster =
        read(&json!({"stability": "10s", "gates": [{"name": "site"}], "driver": {"operatorOnNvswitch": "deny"}}))
            .unwrap();
    let file =
        read(&json!({"stability": "1s", "gates": [{"name": "mine"}], "driver": {"operatorOnNvswitch": "allow"}}))
            .unwrap();
    let both = cluster.tightened_by(file);
    let rules = both.rules_for(&typed(&h100("a")));
    assert_eq!(
        (rules.stability, rules.gates.len(), rules.operator_on_nvswitch),
        (Duration::from_secs(10), 2, Stance::Deny)
    );
}
