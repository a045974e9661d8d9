//! `triage` where its work could grow faster than the fleet: many pods that wait for many broken nodes, and a large job.

use anyhow::ensure;
use gpugate_lab::Lab;
use serde_json::{Value, json};

use crate::{Bench, command, figure::Figure, objects};

const GPUS_PER_NODE: usize = 8;
const LINES_PER_RANK: usize = 1000;
/// What `triage` exits with when it finds a fault.
const FAILED: i32 = 1;

/// `nodes` that are not Ready, and as many pods that wait for them, from a file.
pub(crate) fn waiting_pods(bench: &Bench, nodes: usize) -> anyhow::Result<Vec<Figure>> {
    let lab = bench.still_lab()?;
    let broken = |number| {
        let mut node = objects::node(number);
        node["kind"] = "Node".into();
        node["status"]["conditions"] =
            json!([{"type": "Ready", "status": "False", "lastTransitionTime": "2020-01-01T00:00:00Z"}]);
        node
    };
    let waiting = |number| {
        let container = json!({"name": "main", "resources": {"limits": {"nvidia.com/gpu": "8"}}});
        let metadata = json!({"name": format!("waits-{number}"), "namespace": "default"});
        json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}, "status": {"phase": "Pending"}})
    };
    let items: Vec<Value> = (0..nodes).map(broken).chain((0..nodes).map(waiting)).collect();
    std::fs::write(
        lab.folder().join("fleet.json"),
        json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
    )?;
    let run = command::run_for(&lab, "kubectl-gpu triage -f fleet.json", FAILED)?;
    ensure!(run.output.contains(&format!("and {} more", nodes - 3)), "{}", run.output);
    let work = format!("`triage -f`, {nodes} broken nodes and as many pods that wait for them");
    Ok(vec![
        Figure::new(work, run.seconds, "s"),
        Figure::new("Its memory", run.megabytes, "MB"),
        Figure::new("Its CPU time", run.cpu_seconds, "s"),
    ])
}

/// A Job of so many `ranks`, one of which has met an ECC error while all others timed out.
pub(crate) fn job(bench: &Bench, ranks: usize) -> anyhow::Result<Vec<Figure>> {
    let pods = ranks / GPUS_PER_NODE;
    let lab =
        bench.lab(&format!("nodes: [{{name: gpu, count: {pods}, machine: nebius-h100-8, uptimeMinutes: 60}}]"))?;
    fail_job(&lab, pods)?;
    let run = command::run_for(&lab, "kubectl-gpu triage job/llm", FAILED)?;
    ensure!(run.output.contains(&format!("({pods} pods): node gpu-")), "{}", run.output);
    let work = format!("`triage job/llm`, {ranks} ranks of {LINES_PER_RANK} lines each");
    Ok(vec![
        Figure::new(work, run.seconds, "s"),
        Figure::new("Its memory", run.megabytes, "MB"),
        Figure::new("Its CPU time", run.cpu_seconds, "s"),
    ])
}

fn fail_job(lab: &Lab, pods: usize) -> anyhow::Result<()> {
    let script = format!(
        "rank=$((JOB_COMPLETION_INDEX * {GPUS_PER_NODE})); seq -f \"[rank$rank]: step %g, loss 2.71, 4100 tokens a second\" {lines}
        if [ $JOB_COMPLETION_INDEX = 1 ]; then echo \"[rank$rank]: CUDA error: uncorrectable ECC error encountered\"
        else echo \"[rank$rank]: Watchdog caught collective operation timeout\"; fi; exit 1",
        lines = LINES_PER_RANK * GPUS_PER_NODE,
    );
    let container = json!({
        "name": "main", "image": "lab.invalid/work", "command": ["sh", "-c", script],
        "resources": {"limits": {"nvidia.com/gpu": GPUS_PER_NODE.to_string()}},
    });
    let spec = json!({
        "completionMode": "Indexed", "completions": pods, "parallelism": pods, "backoffLimitPerIndex": 0,
        "template": {"spec": {"restartPolicy": "Never", "containers": [container]}},
    });
    lab.block_on(
        lab.client()
            .create("/apis/batch/v1/namespaces/default/jobs", &json!({"metadata": {"name": "llm"}, "spec": spec})),
    )?;
    lab.wait_until("the job to fail", || {
        Ok(lab.list("/api/v1/namespaces/default/pods?fieldSelector=status.phase%3DFailed")?.len() == pods)
    })
}
