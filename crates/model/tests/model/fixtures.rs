//! Small objects to think about, shared with the tests of the checks.

use gpugate_model::{object::Node, snapshot::Snapshot};
use jiff::{SignedDuration, Timestamp};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) fn now() -> Timestamp {
    "2026-06-01T12:00:00Z".parse().unwrap()
}

pub(crate) fn ago(minutes: i64) -> Timestamp {
    now() - SignedDuration::from_mins(minutes)
}

/// `base` with a JSON merge patch applied.
pub(crate) fn with(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

/// A node that joined a minute ago, is Ready, and offers `resources`.
pub(crate) fn node(name: &str, labels: &Value, resources: &Value) -> Value {
    json!({
        "kind": "Node",
        "metadata": {"name": name, "uid": format!("uid-{name}"), "creationTimestamp": ago(1), "labels": labels},
        "spec": {},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": ago(1)}],
            "nodeInfo": {"bootID": "boot-1"},
        },
    })
}

/// Eight H100 on an NVSwitch board, on Nebius's managed image.
pub(crate) fn h100(name: &str) -> Value {
    let labels = json!({
        "node.kubernetes.io/instance-type": "gpu-h100-sxm",
        "nebius.com/resource-preset": "8gpu-128vcpu-1600gb",
        "nebius.com/driverful": "true",
        "nebius.com/nvidia_driver_version": "580.95.05-1ubuntu1",
    });
    node(name, &labels, &json!({"nvidia.com/gpu": "8"}))
}

pub(crate) fn labelled(node: Value, labels: &Value) -> Value {
    with(node, &json!({"metadata": {"labels": labels}}))
}

pub(crate) fn gpu_pod(name: &str, node: &str, gpus: u32) -> Value {
    json!({
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "team"},
        "spec": {"nodeName": node, "containers": [{"resources": {"limits": {"nvidia.com/gpu": gpus}}}]},
        "status": {"phase": "Running"},
    })
}

/// A DaemonSet that tolerates the taints with these keys.
pub(crate) fn daemon_set(name: &str, selector: &Value, tolerated: &[&str]) -> Value {
    let tolerations: Value = tolerated.iter().map(|key| json!({"key": key, "operator": "Exists"})).collect();
    let spec = json!({"template": {"spec": {"nodeSelector": selector, "tolerations": tolerations}}});
    json!({"kind": "DaemonSet", "metadata": {"name": name, "namespace": "stack"}, "spec": spec})
}

/// The cluster's policy, created an hour ago.
pub(crate) fn policy(spec: &Value) -> Value {
    json!({"kind": "GpuGatePolicy", "metadata": {"name": "default", "generation": 1, "creationTimestamp": ago(60)}, "spec": spec})
}

/// A cluster of `objects`, whose pods are all known.
pub(crate) fn cluster(objects: &[Value]) -> Snapshot {
    let mut cluster = Snapshot::default();
    cluster.mark_read("Pod");
    for object in objects {
        assert!(cluster.put_any(None, object["kind"].as_str().unwrap(), object).unwrap());
    }
    cluster
}

pub(crate) fn typed(node: &Value) -> Node {
    serde_json::from_value(node.clone()).unwrap()
}
