//! GPU names in pods' selectors.

use serde_json::json;

use crate::cluster::{Cluster, SHORT_WINDOW};

#[test]
fn any_spelling_finds_the_node_and_other_pods_never_reach_the_webhook() {
    let cluster = Cluster::start("{operator: {driver: false}, nodes: [{name: gpu, machine: metal-h200-8}]}");
    let webhook = cluster.install_gate(&[SHORT_WINDOW]).unwrap();
    cluster.await_state("gpu", "adopted");
    cluster.submit("plain", &json!({"kubernetes.io/os": "linux"}), 1);
    assert!(!webhook.metrics().unwrap().contains(r#"kind="Pod""#));

    let stored = cluster.submit("spelled", &json!({"gpugate.dev/accelerator": "nvidia-h200-141gb"}), 1);
    assert_eq!(stored["spec"]["nodeSelector"], json!({"gpugate.dev/accelerator": "H200"}));
    cluster.until("the pod to land", || cluster.pod("spelled")["spec"]["nodeName"] == "gpu");

    let term = json!({"matchExpressions": [{"key": "gpugate.dev/accelerator", "operator": "In", "values": ["a100", "a100-80gb"]}]});
    for affinity in [
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}),
        json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}),
    ] {
        let overrides = json!({"spec": {"affinity": {"nodeAffinity": affinity}}});
        cluster
            .kubectl(&format!("run a --image none --dry-run=server -o jsonpath={{..values}} --overrides {overrides}"))
            .exits(0)
            .says(r#"["A100","A100-80GB"]"#);
    }
    let overrides = json!({"spec": {"nodeSelector": {"nvidia.com/gpu.product": "h200"}}});
    cluster
        .kubectl(&format!("run vendor --image none --overrides {overrides}"))
        .exits(0)
        .says("select nvidia.com/gpu.product=NVIDIA-H200 or");
    assert_eq!(cluster.pod("vendor")["spec"]["nodeSelector"]["nvidia.com/gpu.product"], "h200");
}
