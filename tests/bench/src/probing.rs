//! Tests with probes, on simulated nodes.

use anyhow::{Context as _, ensure};
use gpugate_lab::History;
use serde_json::Value;

use crate::{
    Bench, command,
    figure::{Figure, Target, median},
    fleet,
};

const PROBE_SECONDS: u32 = 5;
const USUAL_WINDOW: f64 = 120.0;
const SAMPLE: usize = 4;

/// An entry of a scenario: `count` full-size nodes with eight GPUs.
pub(crate) fn entry(name: &str, count: usize, more: &str) -> String {
    format!("{{name: {name}, count: {count}, machine: nebius-h100-8, fullSize: true, {more}}}")
}

pub(crate) fn verify(bench: &Bench, nodes: usize) -> anyhow::Result<Vec<Figure>> {
    let lab = bench.lab(&format!("nodes: [{}]", entry("gpu", nodes, &format!("probeSeconds: {PROBE_SECONDS}"))))?;
    let kubeconfig = lab.add_account("tester")?;
    let verify = |flags: &str, nodes: usize| {
        let run = command::run(&lab, &format!("kubectl-gpu verify {flags} --kubeconfig {}", kubeconfig.display()))?;
        let report: Value = serde_json::from_str(&run.output)?;
        ensure!(report["coverage"]["tested"] == nodes * 8, "{}", report["coverage"]);
        Ok(run)
    };
    let whole = verify("-o json", nodes)?;
    let requests = lab.requests_of("tester")?.len();
    let one_by_one = verify(&format!("gpu-[1-{SAMPLE}] --parallel 1 --stability 0s -o json"), SAMPLE)?;
    let scaled = one_by_one.seconds / SAMPLE as f64 * nodes as f64;
    Ok(vec![
        Figure::new(
            format!("`verify`, {nodes} nodes, {PROBE_SECONDS} s probes, {USUAL_WINDOW} s window"),
            whole.seconds,
            "s",
        )
        .beside(format!("`--parallel 1`, scaled from {SAMPLE} nodes"), scaled)
        .target(Target::AtMost(USUAL_WINDOW + 20.0)),
        Figure::count("Its API requests", requests),
        Figure::new("Its memory", whole.megabytes, "MB"),
        Figure::new("Its CPU time", whole.cpu_seconds, "s"),
    ])
}

pub(crate) fn unattended(bench: &Bench) -> anyhow::Result<Vec<Figure>> {
    let measure = |window: u32| {
        let new = (0..bench.runs)
            .map(|run| entry(&format!("new-{run}"), 1, &format!("late: true, probeSeconds: {PROBE_SECONDS}")));
        let lab = bench.lab(&format!("nodes: [{}]", new.collect::<Vec<_>>().join(", ")))?;
        let webhook = lab.install_gate(&[&format!("policy.stability={window}s")])?;
        let join = |run: usize| {
            let history = History::record(&lab, fleet::NODES)?;
            let name =
                lab.join(&format!("new-{run}-"))?.pop().context("no node has joined")?["metadata"]["name"].take();
            lab.wait_until("the release", || Ok(fleet::metric(&webhook, r#"gpugate_nodes{state="admitted"}"#)? > run))?;
            let versions = history.finish_with_times(&lab)?;
            let first = |shows: fn(&Value) -> bool| {
                let found = versions.iter().find(|(_, node)| node["metadata"]["name"] == name && shows(node));
                found.map(|(seen, _)| *seen).context("a version is missing")
            };
            let allocatable = first(|node| node["status"]["allocatable"]["nvidia.com/gpu"] == "8")?;
            Ok(first(|node| !fleet::has_taint(node, "gpugate.dev/hold"))?.duration_since(allocatable).as_secs_f64())
        };
        let seconds = median((0..bench.runs).map(join).collect::<anyhow::Result<Vec<_>>>()?);
        let work = format!("A new node from allocatable to released, {PROBE_SECONDS} s probe, {window} s window");
        Ok(Figure::new(work, seconds, "s").target(Target::AtMost(f64::from(window.max(PROBE_SECONDS) + 5))))
    };
    [2, 10].into_iter().map(measure).collect()
}
