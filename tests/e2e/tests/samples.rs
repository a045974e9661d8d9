//! The product against real node labels, GPU names and tool output, each with an index of expected values.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests fail as tests do")]

use std::{
    collections::BTreeMap,
    io::Write as _,
    path::PathBuf,
    process::{Command, Stdio},
};

use gpugate_checks::{cuda::vectoradd, smi};
use gpugate_model::object::Node;
use serde_json::{Value, json};

fn sample(path: &str) -> String {
    std::fs::read_to_string(PathBuf::from(std::env::var_os("GPUGATE_SAMPLES").unwrap()).join(path)).unwrap()
}

fn index(path: &str) -> Vec<BTreeMap<String, String>> {
    let text = sample(path);
    let mut rows = text.lines().map(|line| line.split('\t').map(str::to_owned).collect::<Vec<_>>());
    let headings = rows.next().unwrap();
    let rows: Vec<_> = rows.map(|row| headings.iter().cloned().zip(row).collect()).collect();
    assert!(!rows.is_empty(), "{path}");
    rows
}

/// What `kubectl gpu gpus` says about the one node in `objects`.
fn entry(objects: &str) -> Value {
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("kubectl-gpu-gpus");
    let mut child = Command::new(program)
        .args(["-f", "-", "-o", "json"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(objects.as_bytes()).unwrap();
    serde_json::from_slice::<Value>(&child.wait_with_output().unwrap().stdout).unwrap()["nodes"][0].take()
}

/// A field as the indexes write it.
fn text(value: &Value) -> String {
    match value {
        Value::Null => "unknown".to_owned(),
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.to_owned(),
        other => other.as_str().map_or_else(|| other.to_string(), str::to_owned),
    }
}

fn sharing(entry: &Value) -> String {
    let stock = &entry["resources"][0];
    match (entry["sharing"].as_str().unwrap(), text(&stock["accelerator"]).split_once("_MIG_")) {
        (_, Some((_, profile))) => format!("mig:{profile}"),
        ("time-slicing", _) => "time-sliced".to_owned(),
        (sharing, _) => sharing.to_owned(),
    }
}

#[test]
fn every_gpu_name() {
    let mut wrong = Vec::new();
    for row in index("gpu-names.tsv") {
        let mut labels = match &*row["label_key"] {
            // These are the driver's own name, as GPU Feature Discovery also gives it.
            "nvml-name" | "slurm-gres" => json!({"nvidia.com/gpu.product": row["raw_value"]}),
            key => json!({key: row["raw_value"]}),
        };
        if let Some(profile) = row["label_key"].strip_suffix(".product").filter(|key| key.contains("/mig-")) {
            labels[format!("{profile}.count")] = "1".into();
        }
        let entry = entry(&json!({"kind": "Node", "metadata": {"name": "a", "labels": labels}}).to_string());
        let memory = if row["memory_gb"].is_empty() { String::new() } else { text(&entry["memoryGb"]) };
        let found =
            [text(&entry["model"]), memory, text(&entry["form"]), sharing(&entry), text(&entry["computeCapability"])];
        if found != ["model", "memory_gb", "form", "sharing", "compute_capability"].map(|column| row[column].clone()) {
            wrong.push(format!("{row:?} gave {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_node() {
    for row in index("nodes/INDEX.tsv") {
        let entry = entry(&sample(&format!("nodes/{}", row["file"])));
        let found = ["model", "physicalGpus", "nvswitch", "driverMode"].map(|field| text(&entry[field]));
        assert_eq!(
            found,
            ["model", "physical_gpus", "nvswitch", "driver_mode"].map(|column| row[column].clone()),
            "{}",
            row["file"]
        );
        let stocks = entry["resources"].as_array().unwrap();
        let profile = |stock: &Value| {
            format!("{} x {}", stock["total"], text(&stock["resource"]).trim_start_matches("nvidia.com/mig-"))
        };
        let found = match entry["sharing"].as_str().unwrap() {
            "mig-mixed" => {
                format!("mig mixed: {}", stocks.iter().map(profile).collect::<Vec<_>>().join(", "))
            }
            "time-slicing" => format!("time-sliced x{}", stocks[0]["replicas"]),
            _ => sharing(&entry),
        };
        assert_eq!(found, row["sharing"], "{}", row["file"]);
    }
}

#[test]
fn every_output_of_the_tools_that_the_probe_runs() {
    let (node, mut judged) = (Node::default(), 0);
    for row in index("tools/INDEX.tsv") {
        let (file, output) = (&row["file"], sample(&format!("tools/{}", row["file"])));
        let causes: Vec<_> = if file.starts_with("vectoradd/") {
            match vectoradd::read(&output) {
                vectoradd::Run::Failed(cause, _) => vec![cause],
                run => (run == vectoradd::Run::Passed).then(Vec::new).unwrap(),
            }
        } else if file.starts_with("nvidia-smi/q-") || file.starts_with("nvidia-smi/error-") {
            let gpus = smi::query(&output).gpus;
            assert!(
                row["facts"].contains(&format!("gpu_blocks={};", gpus.len())) || !row["facts"].contains("gpu_blocks"),
                "{file}"
            );
            gpus.iter()
                .flat_map(|gpu| smi::judge(&node, gpu, false))
                .chain(smi::errors(&node, &output))
                .map(|seen| seen.cause)
                .collect()
        } else {
            continue;
        };
        let expected = match row["verdict"].trim_start_matches("faulty:") {
            "healthy" => None,
            "hw-power-brake-slowdown" => Some("gpu-throttled"),
            "row-remap-pending" => Some("row-remap"),
            "sram-uncorrectable" => Some("ecc-uncorrectable"),
            "fabric-not-initialised" | "fabric-health-unhealthy" | "system-not-yet-initialized" => {
                Some("fabric-not-ready")
            }
            "driver-library-mismatch" => Some("driver-mismatch"),
            "driver-insufficient" => Some("image-incompatible"),
            "device-busy" => Some("gpus-busy"),
            same => Some(same),
        };
        assert!(
            causes.iter().all(|cause| Some(cause.as_str()) == expected) && causes.is_empty() == expected.is_none(),
            "{file}: {causes:?}"
        );
        judged += 1;
    }
    assert!(judged > 0);
}
