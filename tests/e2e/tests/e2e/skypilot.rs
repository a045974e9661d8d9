//! SkyPilot's own code, on the labels that a real cluster ends up with.

use gpugate_lab::repository;
use serde_json::{Value, json};

use crate::cluster::{BY_PEOPLE, Cluster};

fn names(cluster: &Cluster) -> Value {
    let (python, script) =
        (repository().join(".tools/python/bin/python"), repository().join("tests/e2e/skypilot_names.py"));
    let pipeline =
        ["-c", r#"kubectl get nodes -o json | "$0" "$1""#, python.to_str().unwrap(), script.to_str().unwrap()];
    serde_json::from_str(&cluster.run("sh", &pipeline).unwrap()).unwrap()
}

#[test]
fn skypilot_resolves_the_same_names_before_and_after_feature_discovery() {
    let cluster = Cluster::start(
        "operator: {driver: false}
nodes:
- {name: h100, machine: nebius-h100-8-driverless, faults: [{crashLoop: gpu-feature-discovery}]}
- {name: rtx, machine: nebius-rtx-8, faults: [{crashLoop: gpu-feature-discovery}]}",
    );
    let product = |node| cluster.node(node)["metadata"]["labels"]["nvidia.com/gpu.product"].clone();
    assert_eq!(names(&cluster), json!({"h100": "H100", "rtx": "RTX6000"}), "without gpugate");

    let _webhook = cluster.install_gate(&[BY_PEOPLE]).unwrap();
    cluster.await_census(&[("adopted", 2)]);
    let canonical = json!({"h100": "H100", "rtx": "RTXPRO6000"});
    assert_eq!((product("rtx"), &names(&cluster)), (Value::Null, &canonical));
    for node in ["h100", "rtx"] {
        cluster.set_faults(node, &[]).unwrap();
        cluster.until("GPU Feature Discovery", || product(node).is_string());
    }
    assert_eq!(names(&cluster), canonical);
}
