//! Nodes in service: other monitors' conditions, storms, and routine tests.

use gpugate_lab::{Fault, Webhook};
use serde_json::json;

use crate::cluster::{Cluster, FAILED, POLICY, SHORT_WINDOW};

/// So many admitted nodes.
fn start(nodes: usize) -> (Cluster, Webhook) {
    let cluster =
        Cluster::start(&format!("nodes: [{{name: gpu, count: {nodes}, machine: nebius-h100-8, late: true}}]"));
    let webhook = cluster.install_gate(&[SHORT_WINDOW]).unwrap();
    cluster.join("gpu").unwrap();
    cluster.await_census(&[("admitted", nodes)]);
    (cluster, webhook)
}

fn raise(cluster: &Cluster, node: &str, condition: &str) {
    cluster.add_faults(node, &[Fault::Condition(condition.to_owned())]).unwrap();
}

#[test]
fn another_monitors_condition_fails_a_node_for_every_command_until_it_clears() {
    let (cluster, _webhook) = start(1);
    cluster.occupy("gpu-1", 8);
    raise(&cluster, "gpu-1", "SysLogsXIDError");
    cluster.await_state("gpu-1", FAILED);
    let event = cluster.await_event("gpu-1", "Quarantined");
    assert!(event.contains("monitor-fault") && event.ends_with("kubectl gpu status"), "{event}");
    cluster.await_condition("NodesFailed", "gpu-1. To see what happens next: kubectl gpu status");
    for command in ["verify gpu-1 --suite quick", "triage gpu-1"] {
        cluster.kubectl(&format!("gpu {command}")).exits(1).says("SysLogsXIDError");
    }
    assert_eq!(cluster.pod("work-on-gpu-1")["status"]["phase"], "Running");

    cluster.kubectl("delete pod work-on-gpu-1").exits(0);
    cluster.set_faults("gpu-1", &[]).unwrap();
    cluster.await_state("gpu-1", "admitted");
}

#[test]
fn preflight_names_the_nodes_that_enforcing_then_fails() {
    let (cluster, _webhook) = start(3);
    let set_enforcement = |mode: &str| {
        cluster.block_on(cluster.client().merge(POLICY, &json!({"spec": {"enforcement": mode}}))).unwrap();
        cluster.await_controller();
    };
    set_enforcement("audit");
    raise(&cluster, "gpu-1", "SysLogsXIDError");
    raise(&cluster, "gpu-2", "NebiusGPUError");
    let ran = cluster.kubectl("gpu verify --preflight -o json").exits(0);
    let forecasts = ran
        .finds(&[("gpu-1", "warn monitor-fault"), ("gpu-2", "warn provider-gpu-error"), ("gpu-3", "pass")])
        .json()["preflight"]
        .take();
    assert_eq!([0, 1, 2].map(|node| &forecasts[node]["state"]), ["failed", "failed", "admitted"]);
    assert_eq!(cluster.state("gpu-1"), "admitted");

    set_enforcement("enforce");
    cluster.await_census(&[("admitted", 1), (FAILED, 2)]);
}

#[test]
fn the_policy_adds_conditions_and_overrides_built_in_ones() {
    let (cluster, _webhook) = start(2);
    let rows = json!([{"type": "FanBroken", "action": "quarantine"}, {"type": "SysLogsXIDError", "action": "ignore"}]);
    cluster.block_on(cluster.client().merge(POLICY, &json!({"spec": {"watch": {"conditions": rows}}}))).unwrap();
    cluster.await_controller();
    raise(&cluster, "gpu-1", "SysLogsXIDError");
    raise(&cluster, "gpu-2", "FanBroken");
    cluster.await_state("gpu-2", FAILED);
    assert_eq!(cluster.state("gpu-1"), "admitted");
    cluster.kubectl("gpu verify gpu-1 --suite quick").exits(0);
}

#[test]
fn a_storm_is_one_condition_and_leaves_the_fleet_in_service() {
    let (cluster, _webhook) = start(6);
    let nodes = (1..=6).map(|number| format!("gpu-{number}"));
    nodes.clone().for_each(|node| raise(&cluster, &node, "GpuMemWatch"));
    cluster.await_condition("FaultStorm", "6 nodes report monitor-fault at once");
    cluster.await_census(&[(FAILED, 1), ("failed gpugate.dev/failed", 1), ("unverified", 4)]);
    nodes.for_each(|node| cluster.set_faults(&node, &[]).unwrap());
    cluster.await_census(&[("admitted", 6)]);
}

#[test]
fn a_job_preempts_a_routine_test_and_the_next_one_finds_the_dead_gpu() {
    let (cluster, webhook) = start(1);
    cluster.set_faults("gpu-1", &[Fault::HungGpu(0)]).unwrap();
    cluster.block_on(cluster.client().merge(POLICY, &json!({"spec": {"retest": {"every": "1s"}}}))).unwrap();
    cluster.until("a routine test", || {
        let mut probes = cluster.probe_pods().into_iter();
        probes.any(|pod| pod["spec"]["priorityClassName"] == "gpugate-retest" && pod["status"]["phase"] == "Running")
    });
    cluster.occupy("gpu-1", 8);
    cluster.until("the probe to go", || cluster.probe_pods().is_empty());
    assert_eq!(cluster.state("gpu-1"), "admitted");
    cluster.until("the proof's age", || {
        webhook.metrics().unwrap().contains("gpugate_node_proof_age_seconds{node=\"gpu-1\"}")
    });
    cluster.kubectl("gpu gpus -o wide").exits(0).says("PROOF");

    cluster.set_faults("gpu-1", &[Fault::DeadGpu(3)]).unwrap();
    cluster.kubectl("delete pod work-on-gpu-1").exits(0);
    cluster.await_state("gpu-1", FAILED);
}
