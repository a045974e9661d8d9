//! What `verify` and `gpus` make of each kind of node, sound and broken.

use serde_json::json;

use crate::cluster::Cluster;

#[test]
fn each_fault_is_named_on_its_own_node_and_hides_no_other() {
    let cluster = Cluster::start(
        "operator: {driver: false}
nodes:
- {name: sound, machine: nebius-h100-8}
- {name: one-gpu, machine: nebius-h100-1}
- {name: pcie, machine: nebius-rtx-8}
- {name: dead, machine: nebius-h100-8, faults: [{deadGpu: 5}]}
- {name: seven, machine: nebius-h100-8, gpus: 7}
- {name: nine, machine: nebius-h100-8, gpus: 9}
- {name: stuck, machine: nebius-h100-8, faults: [stuckFabric]}
- {name: lost, machine: nebius-h100-8, faults: [{lostGpu: 2}]}
- {name: worn, machine: nebius-h100-8, faults: [{eccErrors: 0}, {remapPending: 3}, {powerBrake: 7}]}
- {name: mismatch, machine: aws-l40s-4, faults: [driverMismatch]}
- {name: silent, machine: nebius-h100-8, faults: [silentContainers]}
- {name: mute, machine: nebius-h100-8, faults: [silentVectorAdd]}
- {name: reported, machine: nebius-h100-8, faults: [{condition: NebiusGPUError}, {deadGpu: 0}]}
- {name: down, machine: nebius-h100-8, faults: [notReady], uptimeMinutes: 120}
- {name: no-plugin, machine: aws-l40s-4, faults: [{crashLoop: nvidia-device-plugin-daemonset}], uptimeMinutes: 120}",
    );
    let labels = || {
        cluster.list("/api/v1/nodes").unwrap().iter().map(|node| node["metadata"]["labels"].clone()).collect::<Vec<_>>()
    };
    let before = labels();
    let ran = cluster.report("verify --parallel 4").exits(1).finds(&[
        ("sound", "pass"),
        ("one-gpu", "pass"),
        ("pcie", "pass"),
        ("dead", "fail cuda-failed"),
        ("seven", "fail gpu-count-mismatch"),
        ("nine", "fail gpu-count-mismatch"),
        ("stuck", "fail fabric-not-ready"),
        ("lost", "fail gpu-lost"),
        ("worn", "fail ecc-uncorrectable gpu-throttled row-remap"),
        ("mismatch", "fail driver-mismatch"),
        ("silent", "incomplete probe-incomplete"),
        ("mute", "incomplete probe-incomplete"),
        ("reported", "fail cuda-failed provider-gpu-error"),
        ("down", "fail node-not-ready"),
        ("no-plugin", "fail component-unhealthy no-allocatable-gpu"),
    ]);
    let dead = ran.node("dead");
    let failed: Vec<_> =
        dead["devices"].as_array().unwrap().iter().filter(|device| device["passed"] == false).collect();
    assert_eq!((failed.len(), &dead["coverage"]["tested"]), (1, &json!(8)));
    assert_eq!(
        ran.node("sound")["gates"],
        json!({"driver": "pass", "stable": "pass", "cuda": "pass", "fabric": "pass"})
    );
    assert_eq!(
        (&ran.node("one-gpu")["notApplicable"], &ran.node("pcie")["notApplicable"]),
        (&json!(["fabric"]), &json!(["fabric"]))
    );
    ran.says(&format!("dead: vectorAdd on {}", failed[0]["uuid"].as_str().unwrap()));
    assert_eq!((labels(), cluster.leftovers()), (before, vec![]), "verify changes no node and leaves nothing");

    cluster.report("verify sound silent").exits(3);
    cluster.kubectl("gpu verify --suite quick sound dead").exits(0);
    cluster.kubectl("gpu verify --suite quick seven nine").exits(1);
}

#[test]
fn sliced_and_shared_gpus_are_counted_and_covered_by_uuid() {
    let cluster = Cluster::start(
        "operator: {driver: true}
nodes:
- {name: single, machine: metal-a100-2, sharing: {migSingle: [1g.10gb, 7]}}
- {name: mixed, machine: metal-a100-2, sharing: {migMixed: [1g.10gb, 1g.10gb, 3g.40gb]}}
- {name: sliced, machine: metal-t4-2, sharing: {timeSlicing: 4}}
- {name: packed, machine: metal-t4-2, sharing: {packed: 3}, faults: [{deadGpu: 1}]}
- {name: mps, machine: aws-l40s-4, sharing: {mps: 2}}
- {name: dra, machine: metal-l4-2-dra}
- {name: amd, machine: oci-mi300x-8}",
    );
    let inventory = cluster.kubectl("gpu gpus -o json").exits(0);
    let ran = cluster.report("verify").exits(1);
    let expected = [
        ("single", json!(["A100-80GB_MIG_1g.10gb", "mig-single", 2, 14, 14, "pass"])),
        ("mixed", json!(["A100-80GB", "mig-mixed", 2, 4, 4, "pass"])),
        ("sliced", json!(["T4", "time-slicing", 2, 8, 2, "pass"])),
        ("packed", json!(["T4", "time-slicing", 2, 6, 2, "fail"])),
        ("mps", json!(["L40S", "mps", 4, 8, 4, "pass"])),
        ("dra", json!(["L4", "none", 2, 2, 2, "pass"])),
        ("amd", json!(["MI300X", "none", 8, 8, 0, "incomplete"])),
    ];
    for (name, facts) in expected {
        let (listed, tested) = (inventory.node(name), ran.node(name));
        let found = json!([
            listed["accelerator"],
            listed["sharing"],
            listed["physicalGpus"],
            listed["free"],
            tested["coverage"]["tested"],
            tested["verdict"]
        ]);
        assert_eq!(found, facts, "{name}: {}", ran.json()["findings"]);
    }
    ran.finds(&[("amd", "incomplete unsupported-vendor")]);
    cluster.kubectl("gpu gpus A100-80GB_MIG_3g.40gb:1").exits(0).says("mixed");
    cluster.kubectl("gpu gpus L40S:2").exits(1).says("at most 1");
    cluster.until("the claim to go with its Job", || {
        cluster.list("/apis/resource.k8s.io/v1/resourceclaims").unwrap().is_empty()
    });
}

#[test]
fn the_operators_driver_on_an_nvswitch_node_fails_unless_it_is_acknowledged() {
    let cluster = Cluster::start(
        "operator: {driver: true}
nodes:
- {name: unsafe, machine: nebius-b200-8-driverless}
- {name: meant, machine: nebius-b200-8-driverless, labels: {gpugate.dev/allow-unsafe-nvswitch-operator: 'true'}}
- {name: metal, machine: metal-h200-8}
- {name: pcie, machine: nebius-rtx-8}",
    );
    let (fails, warns) = ("fail operator-on-nvswitch", "warn operator-on-nvswitch");
    let ran = cluster.report("admit unsafe meant metal pcie").exits(1);
    ran.finds(&[("unsafe", fails), ("meant", warns), ("metal", warns), ("pcie", "pass")])
        .says("--id mk8snodegroup-b200");
    assert_eq!(["unsafe", "meant"].map(|node| cluster.state(node)), ["failed cordon", "admitted"]);
}
