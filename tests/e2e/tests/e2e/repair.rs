//! Repair, with the lab's stand-in for the reboot command. The lab never runs the command of a reboot Job.

use gpugate_lab::{Fault, History, Webhook};
use serde_json::{Value, json};

use crate::cluster::{Cluster, FAILED, POLICY, SHORT_WINDOW};

const FULL: [&str; 2] = ["policy.repair.mode=full", "policy.repair.rebootCommand[0]=lab-reboot"];
const EVICT_SOON: &str = "policy.repair.evictAfter=1s";
const JOBS: &str = "/apis/batch/v1/namespaces/gpugate-repair/jobs";

/// One admitted node, `gpu`.
fn start(values: &[&str]) -> (Cluster, Webhook) {
    let cluster = Cluster::start("nodes: [{name: gpu, machine: nebius-h100-8, late: true}]");
    let webhook = cluster.install_gate(&[&[SHORT_WINDOW], values].concat()).unwrap();
    cluster.join("gpu").unwrap();
    cluster.await_state("gpu", "admitted");
    (cluster, webhook)
}

fn fail(cluster: &Cluster, faults: &[Fault]) {
    cluster.set_faults("gpu", faults).unwrap();
    cluster.report("admit gpu --yes").exits(1);
}

fn repair(cluster: &Cluster) -> Value {
    serde_json::from_str(
        cluster.node("gpu")["metadata"]["annotations"]["gpugate.dev/repair"].as_str().unwrap_or("null"),
    )
    .unwrap()
}

#[track_caller]
fn await_step(cluster: &Cluster, step: &str, words: &str) {
    let reached =
        cluster.wait_until(step, || Ok(repair(cluster)["step"] == step && repair(cluster).to_string().contains(words)));
    assert!(reached.is_ok(), "{}, not {step} with {words:?}", repair(cluster));
}

fn has_condition(cluster: &Cluster, kind: &str) -> bool {
    let conditions = cluster.node("gpu")["status"]["conditions"].take();
    conditions.as_array().unwrap().iter().any(|condition| condition["type"] == kind && condition["status"] == "True")
}

#[test]
fn a_node_that_breaks_under_a_job_is_drained_rebooted_proved_and_returned() {
    let (cluster, _webhook) = start(&[FULL[0], FULL[1], EVICT_SOON, "agent.enabled=true"]);
    let _agent = cluster.start_agent("gpu").unwrap();
    let (jobs, pods) = (History::record(&cluster, JOBS).unwrap(), cluster.list("/api/v1/pods").unwrap());
    cluster.occupy("gpu", 8);
    cluster.set_faults("gpu", &[Fault::EccErrors(2), Fault::UntilReboot]).unwrap();
    cluster.await_history(
        "gpu",
        &["held new-node", "admitted", "failed ecc-uncorrectable", "evicting", "rebooting", "repaired", "admitted"],
    );
    cluster.until("nothing to be left of it", || repair(&cluster).is_null() && cluster.list(JOBS).unwrap().is_empty());

    let uids = |objects: Vec<Value>| {
        objects.iter().map(|object| object["metadata"]["uid"].to_string()).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(uids(jobs.finish(&cluster).unwrap()).len(), 1);
    let of_daemon_sets = pods.into_iter().filter(|pod| pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet");
    let before = uids(of_daemon_sets.collect());
    assert!(!before.is_empty() && before.is_subset(&uids(cluster.list("/api/v1/pods").unwrap())));
}

#[test]
fn a_node_that_a_reboot_does_not_mend_is_offered_for_replacement_and_has_a_ticket() {
    let (cluster, _webhook) = start(&[FULL[0], FULL[1], "policy.hold.repairCondition=NeedsReplacing"]);
    cluster.occupy("gpu", 1);
    fail(&cluster, &[Fault::EccErrors(5)]);
    await_step(&cluster, "waiting", "default/work-on-gpu");
    cluster.kubectl("gpu status").exits(1).says("IN REPAIR").says("Nothing is evicted");
    cluster.await_condition("NodesFailed", "gpu. To see what happens next: kubectl gpu status");
    assert!(!has_condition(&cluster, "NeedsReplacing"));

    cluster.kubectl("delete pod work-on-gpu").exits(0);
    cluster.until("the condition", || has_condition(&cluster, "NeedsReplacing"));
    assert_eq!((cluster.state("gpu").as_str(), &repair(&cluster)["wasRebooted"]), (FAILED, &json!(true)));
    cluster.await_history("gpu", &["held new-node", "admitted", "failed ecc-uncorrectable", "rebooting", "replacing"]);

    cluster.kubectl("gpu triage gpu --ticket ticket.md").exits(1);
    let ticket = std::fs::read_to_string(cluster.folder().join("ticket.md")).unwrap();
    let devices = cluster.record("gpu")["test"]["devices"].take();
    let bad = devices.as_array().unwrap().iter().find(|device| device["passed"] == false).unwrap();
    let accused: Vec<&str> = ticket.lines().filter(|line| line.contains("**at fault**")).collect();
    let has_all =
        |line: &str| ["serial", "pciAddress", "vbios"].iter().all(|field| line.contains(bad[field].as_str().unwrap()));
    assert!(matches!(accused[..], [line] if has_all(line)), "{ticket}");
    assert!(ticket.contains("rebooted, and has failed again") && !ticket.contains("work-on-gpu"), "{ticket}");
}

#[test]
fn a_disruption_budget_is_honoured_and_named_and_then_a_person_is_called() {
    let (cluster, _webhook) = start(&["policy.repair.mode=drain", EVICT_SOON]);
    cluster.occupy("gpu", 1);
    cluster.kubectl("label pod work-on-gpu app=precious").exits(0);
    cluster.kubectl("create pdb precious --selector app=precious --min-available 1").exits(0);
    fail(&cluster, &[Fault::DeadGpu(5)]);
    await_step(&cluster, "evicting", "default/work-on-gpu (a PodDisruptionBudget forbids its eviction)");
    cluster.block_on(cluster.client().merge(POLICY, &json!({"spec": {"repair": {"timeout": "1s"}}}))).unwrap();
    cluster.await_condition("RepairNeedsPerson", "PodDisruptionBudget");
    assert_eq!(cluster.pod("work-on-gpu")["status"]["phase"], "Running");

    cluster.kubectl("delete pod work-on-gpu").exits(0);
    await_step(&cluster, "drained", "");
    assert!(cluster.list(JOBS).unwrap().is_empty());
}

#[test]
fn the_rights_come_only_from_the_chart_and_a_hold_takes_the_reboot_back() {
    let (cluster, _webhook) = start(&[]);
    let may = |what: &str| {
        cluster.kubectl(&format!("auth can-i {what} --as system:serviceaccount:gpugate:gpugate")).out.trim() == "yes"
    };
    let rights = || ["create pods --subresource eviction", "create jobs -n gpugate-repair"].map(may);
    assert_eq!(rights(), [false, false]);
    let spec = json!({"spec": {"repair": {"mode": "full", "rebootCommand": ["lab-does-nothing"]}}});
    cluster.block_on(cluster.client().merge(POLICY, &spec)).unwrap();
    fail(&cluster, &[Fault::DeadGpu(5)]);
    await_step(&cluster, "rebooting", "the chart has not granted the rights");

    cluster.helm("upgrade", &["repairRights=full"]).unwrap();
    cluster.until("the Job", || rights() == [true, true] && cluster.list(JOBS).unwrap().len() == 1);
    cluster.kubectl("gpu hold gpu --reason looking").exits(0);
    await_step(&cluster, "waiting", "a person holds the node");
    assert!(cluster.list(JOBS).unwrap().is_empty());
}

#[test]
fn karpenters_node_is_replaced_through_its_node_claim() {
    const CLAIM: &str = "/apis/karpenter.sh/v1/nodeclaims/claim";
    let (cluster, _webhook) = start(&FULL);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "karpenter.sh",
        "scope": "Cluster",
        "names": {"kind": "NodeClaim", "plural": "nodeclaims"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let create = |path: &str, object: &Value| cluster.block_on(cluster.client().create(path, object));
    create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &json!({"metadata": {"name": "nodeclaims.karpenter.sh"}, "spec": spec}),
    )
    .unwrap();
    // The finalizer stands for the time that Karpenter takes to end the machine.
    let metadata = json!({"name": "claim", "finalizers": ["karpenter.sh/termination"]});
    let claim = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata, "status": {"nodeName": "gpu"}});
    cluster.until("the NodeClaim", || create("/apis/karpenter.sh/v1/nodeclaims", &claim).is_ok());
    let owner = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": "claim", "uid": cluster.get(CLAIM)["metadata"]["uid"]});
    cluster
        .block_on(cluster.client().merge("/api/v1/nodes/gpu", &json!({"metadata": {"ownerReferences": [owner]}})))
        .unwrap();

    fail(&cluster, &[Fault::PowerBrake(1)]);
    cluster.until("its deletion", || cluster.get(CLAIM)["metadata"]["deletionTimestamp"].is_string());
    cluster.await_history("gpu", &["held new-node", "admitted", "failed gpu-throttled", "replacing"]);
}
