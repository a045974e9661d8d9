//! `drift` on saved objects.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

use std::{fs, process::Command};

use gpugate_commands::Ran;
use serde_json::{Value, json};

const OLD: &str = "580.95.05";
const NEW: &str = "590.44.01";
/// What version 1 of the format looks like. Every later release must read it.
const RECIPE: &str = include_str!("recipe-v1.yaml");

struct Fleet {
    objects: Vec<Value>,
    folder: tempfile::TempDir,
}

impl Fleet {
    /// `gpu-1` and so on, with so many nodes for each driver.
    fn with(drivers: &[(&str, usize)]) -> Self {
        let drivers = drivers.iter().flat_map(|(driver, count)| std::iter::repeat_n(driver, *count));
        let node = |(number, driver)| {
            let labels = json!({"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3", "nvidia.com/gpu.count": "8",
                "karpenter.sh/nodepool": "train", "nvidia.com/cuda.driver-version.full": driver});
            let info = json!({"kernelVersion": "6.8.0-41", "osImage": "Ubuntu 24.04.3 LTS", "kubeletVersion": "v1.34.3",
                "containerRuntimeVersion": "containerd://2.0.1", "bootID": "b"});
            let gpus = json!({"nvidia.com/gpu": "8"});
            json!({"kind": "Node", "metadata": {"name": format!("gpu-{number}"), "labels": labels},
                "status": {"nodeInfo": info, "capacity": gpus, "allocatable": gpus}})
        };
        let objects = (1..).zip(drivers).map(node).chain([json!({"kind": "PodList", "items": []})]).collect();
        Self { objects, folder: tempfile::tempdir().unwrap() }
    }

    fn label(&mut self, number: usize, key: &str, value: &str) {
        self.objects[number - 1]["metadata"]["labels"][key] = value.into();
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        fs::write(self.folder.path().join(name), text).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    fn drift(&self, args: &str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-gpu"));
        command.args(["drift", "-f", "-"]).args(args.split_whitespace()).env_clear().current_dir(&self.folder);
        Ran::with_input(&mut command, json!(self.objects).to_string())
    }

    fn against(&self, recipe: &str) -> Ran {
        self.write("recipe.yaml", recipe).drift("--recipe recipe.yaml -o json")
    }
}

/// Each finding as its status, its message and its nodes.
fn findings(ran: &Ran) -> Vec<String> {
    let brief = |found: &Value| format!("{} {} {}", found["status"], found["message"], found["nodes"]).replace('"', "");
    ran.json()["findings"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn one_node_by_itself_is_not_said_to_be_like_the_others() {
    let fleet = Fleet::with(&[(OLD, 3), (NEW, 1)]);
    fleet.drift("gpu-4").exits(0).says("1 node in 1 group: no node has a peer to compare with");
}

#[test]
fn ten_of_fifty_on_another_driver_are_one_line() {
    let fleet = Fleet::with(&[(OLD, 40), (NEW, 10)]);
    let expected = "WARN  50 nodes in 1 group: 1 difference

H100, node group train: 50 nodes
  driver    usually 580.95.05 (40 nodes); 590.44.01 on gpu-[41-50]
  the same  kernel, osImage, kubelet, containerRuntime, mig, sharing
  unknown   cuda, vbios, gspFirmware, ecc, powerLimit

To learn cuda: run Node and GPU Feature Discovery, or use --ssh
To learn vbios, gspFirmware, ecc, powerLimit: test the nodes with `kubectl gpu admit`, or run the agent
";
    assert_eq!(fleet.drift("").exits(0).out, expected);
    assert_eq!(fleet.drift("-o name --fail-on warn").exits(1).out.lines().count(), 10);
    assert_eq!(fleet.drift("-o json").json()["findings"][0]["cause"], "drift");
}

#[test]
fn a_split_and_a_rollout_accuse_nobody_and_pools_may_differ() {
    let split = Fleet::with(&[(OLD, 3), (NEW, 2)]);
    split.drift("").says("no clear majority: 580.95.05 on gpu-1, gpu-2, gpu-3; 590.44.01 on gpu-4, gpu-5");
    assert_eq!(findings(&split.drift("-o json")), ["warn driver has no clear majority (H100, node group train) []"]);

    let mut fleet = Fleet::with(&[(OLD, 4), (NEW, 1)]);
    fleet.label(1, "nvidia.com/gpu-driver-upgrade-state", "upgrade-required");
    assert_eq!(findings(&fleet.drift("-o json")), ["warn driver is being rolled out (H100, node group train) []"]);
    fleet.label(5, "karpenter.sh/nodepool", "canary");
    fleet.drift("").exits(0).says("PASS  5 nodes in 2 groups").says("with none to compare it with");
}

#[test]
fn an_image_that_differs_is_a_rollout_only_while_its_daemon_set_moves() {
    let with_plugin = |started: jiff::Timestamp| {
        let mut fleet = Fleet::with(&[(OLD, 3)]);
        for (number, generation) in [(1, 1), (2, 1), (3, 2)] {
            let metadata = json!({"name": format!("nvidia-device-plugin-{number}"), "creationTimestamp": started,
                "labels": {"pod-template-generation": generation.to_string()}, "ownerReferences": [{"kind": "DaemonSet", "name": "plugin"}]});
            let status = json!({"phase": "Running", "containerStatuses": [{"image": format!("plugin:v{generation}")}]});
            fleet.objects.push(json!({"kind": "Pod", "metadata": metadata, "spec": {"nodeName": format!("gpu-{number}")}, "status": status}));
        }
        fleet.drift("")
    };
    with_plugin(jiff::Timestamp::now()).says("the DaemonSet plugin is replacing its pods");
    with_plugin(jiff::Timestamp::UNIX_EPOCH)
        .says("image.devicePlugin  usually plugin:v1 (2 nodes); plugin:v2 on gpu-3");
}

#[test]
fn firmware_comes_from_the_agent_and_is_never_the_same_while_one_node_is_unknown() {
    let mut fleet = Fleet::with(&[(OLD, 4)]);
    for (place, vbios) in ["96.01", "96.01", "96.0F"].into_iter().enumerate() {
        let gpus = json!([{"vbios": "96.01", "eccEnabled": true}, {"vbios": vbios, "eccEnabled": true}]);
        let inventory = json!({"version": 1, "gpus": gpus, "nicFirmware": {"mlx5_0": "28.39"}});
        fleet.objects[place]["metadata"]["annotations"] = json!({"gpugate.dev/gpus": inventory.to_string()});
    }
    let ran = fleet.drift("").says("usually 96.01 (2 nodes); 96.01 + 96.0F on gpu-3");
    ran.says("vbios, gspFirmware, ecc, powerLimit on gpu-4").says("mig, sharing, nicFirmware\n").exits(0);
}

#[test]
fn what_is_saved_holds_the_fleet_to_its_usual_values() {
    let mut fleet = Fleet::with(&[(OLD, 3), (NEW, 1)]);
    fleet.drift("--save saved.yaml").exits(0);
    assert_eq!(fleet.read("saved.yaml"), RECIPE);
    assert_eq!(findings(&fleet.against(RECIPE).exits(1))[0], "fail the recipe asks for driver 580.95.05 [gpu-4]");
    assert!(findings(&Fleet::with(&[(OLD, 9)]).against(RECIPE).exits(0)).is_empty());
    fleet.drift("--recipe saved.yaml --save saved.yaml").stops(2, "also an input");

    fleet.label(4, "karpenter.sh/nodepool", "new");
    let expected = ["incomplete the group H100, node group new could not be evaluated [gpu-4]"];
    assert_eq!(findings(&fleet.against(RECIPE).exits(3)), expected);
}

#[test]
fn entries_that_tie_all_apply_and_one_that_matches_nothing_is_named() {
    let recipe = "{apiVersion: gpugate.dev/v1, kind: Recipe, version: 1, groups: [
      {model: h100, constraints: [{name: driver, value: '> 600'}]},
      {nodeGroup: train, constraints: [{name: kernel, value: '>= 6.8.0-42'}]},
      {nodeGroup: trian, constraints: [{name: kernel, value: '1'}]}]}";
    let ran = Fleet::with(&[(OLD, 1)]).against(recipe).exits(1);
    let expected = [
        "fail the recipe asks for driver > 600 [gpu-1]",
        "fail the recipe asks for kernel >= 6.8.0-42 [gpu-1]",
        "warn the recipe's entry for GPUs, node group trian matches no node []",
    ];
    assert_eq!(findings(&ran), expected);
    assert_eq!(ran.json()["findings"][0]["command"], "kubectl gpu drift -f - -o wide");
}

#[test]
fn an_aicr_result_has_severities_pins_and_what_cannot_be_evaluated() {
    let mut fleet = Fleet::with(&[(NEW, 1)]);
    let labels = json!({"helm.sh/chart": "gpu-operator-v25.3.3", "app.kubernetes.io/version": "v25.3.3"});
    fleet.objects.push(json!({"kind": "Deployment", "metadata": {"name": "gpu-operator", "labels": labels}}));
    let recipe = "kind: RecipeResult
apiVersion: aicr.run/v1
constraints:
  - {name: K8s.server.version, value: '>= 1.30'}
  - {name: OS.release.VERSION_ID, value: 22.10, severity: warning}
  - {name: OS.release.ID, value: ubuntu}
  - {name: OS.kmod.nvidia, value: 'true'}
validation: {deployment: {constraints: [{name: Deployment.gpu-operator.version, value: '>= v24.6.0'}]}}
componentRefs:
  - {name: gpu-operator, version: v25.10.1, overrides: {driver: {version: 580.82.07}}}
  - {name: gpu, version: v1}
";
    let expected = [
        "fail the recipe asks for driver == 580.82.07 [gpu-1]",
        "fail the recipe asks for chart gpu-operator == v25.10.1 []",
        "incomplete the constraint K8s.server.version >= 1.30 could not be evaluated []",
        "incomplete the constraint OS.kmod.nvidia could not be evaluated []",
        "incomplete the constraint chart gpu == v1 could not be evaluated []",
        "warn the recipe asks for osVersion 22.10 [gpu-1]",
    ];
    assert_eq!(findings(&fleet.against(recipe).exits(1)), expected);
}

#[test]
fn an_overlay_builds_on_the_bases_beside_it_and_says_which_is_missing() {
    let fleet = Fleet::with(&[(OLD, 1)]);
    let overlay = |base: &str, constraints: &str| {
        format!("kind: RecipeMetadata\nspec:\n  base: {base}\n  constraints: [{constraints}]\n")
    };
    let top = overlay("eks", "{name: OS.release.ID, value: ubuntu}");
    assert_eq!(findings(&fleet.against(&top).exits(3)), ["incomplete the base eks could not be evaluated []"]);
    fleet.write("eks.yaml", &overlay("''", "{name: OS.release.ID, value: cos}"));
    fleet.write("base.yaml", &overlay("''", "{name: K8s.node.kernel-version, value: '> 6.8'}"));
    assert_eq!(findings(&fleet.against(&top).exits(1)), ["fail the recipe asks for kernel > 6.8 [gpu-1]"]);
    fleet.write("base.yaml", &overlay("eks", "")).against(&top).stops(2, "form a circle");
    fleet.against(&overlay("../eks", "")).stops(2, "line 3: a base is the name of another overlay");
}

#[test]
fn a_bad_recipe_gets_its_line_and_the_reason() {
    let cases = [
        (
            RECIPE.replace("name: kernel", "name: kernal"),
            "line 10: a node has no attribute \"kernal\"; did you mean kernel?",
        ),
        (RECIPE.replace("6.8.0-41", ">= new"), "line 10: the value of kernel: >= needs one version"),
        (RECIPE.replace("name: kernel", "name: kernel, severity: fatal"), "line 10: the severity of kernel"),
        ("kind: RecipeResult\nconstraints:\n- name: OS.release.ID\n  value: != ubuntu".to_owned(), "needs quotes"),
        ("kind: RecipeResult\nvalidaton: {}".to_owned(), "did you mean validation?"),
        (RECIPE.replace("nodeGroup", "nodegroup"), "line 6"),
        (RECIPE.replace("version: 1", "version: 2"), "line 3: a recipe of version 2"),
        (RECIPE.replace("kind: Recipe", "kind: Snapshot"), "its kind is \"Snapshot\""),
        (format!("{RECIPE}---\n{RECIPE}"), "found 2 documents"),
        ("kind: RecipeResult\nconstraints: []".to_owned(), "it has no constraint"),
        ("#".repeat(5 << 20), "limit of 4 MiB"),
    ];
    for (recipe, reason) in cases {
        Fleet::with(&[(OLD, 1)]).against(&recipe).stops(2, reason);
    }
}

#[test]
fn a_nodes_text_stays_text_in_the_page_and_in_the_recipe() {
    let mut fleet = Fleet::with(&[(OLD, 3)]);
    fleet.objects[2]["status"]["nodeInfo"]["osImage"] = "<script>\u{1b}[2J".into();
    for node in &mut fleet.objects[..3] {
        node["status"]["nodeInfo"]["kernelVersion"] = "a\"}\n# b: [".into();
    }
    assert!(!fleet.drift("--html page.html --save saved.yaml").exits(0).out.contains('\u{1b}'));
    let page = fleet.read("page.html");
    assert!(page.contains("<h2>Drift</h2>") && page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert_eq!(fleet.drift("gpu-1 --recipe saved.yaml -o json").exits(0).json()["verdict"], "pass");
}
