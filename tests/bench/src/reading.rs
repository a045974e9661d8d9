//! `gpus`, `verify --suite quick` and `drift`, beside kubectl.

use anyhow::{Context as _, ensure};
use gpugate_lab::Lab;

use crate::{
    Bench,
    command::run,
    figure::{Figure, Target, alternate, median},
    fleet,
};

const GPUS: &str = "gpu gpus";
const QUICK: &str = "gpu verify --suite quick";
const DRIFT: &str = "gpu drift";
const COLUMNS: &str = r"get nodes -o custom-columns=NAME:.metadata.name,GPU:.metadata.labels.nvidia\.com/gpu\.product,GPUS:.status.allocatable.nvidia\.com/gpu";

/// The median seconds of each of kubectl's `commands`, and its peak memory. Each must tell of all `nodes`.
fn race<const N: usize>(
    bench: &Bench,
    lab: &Lab,
    nodes: usize,
    commands: [&str; N],
) -> anyhow::Result<[(f64, f64); N]> {
    let runs = alternate(bench.runs, &commands, |command| {
        let run = run(lab, &format!("kubectl {command}"))?;
        let is_counted = run.output.split_whitespace().any(|word| word == nodes.to_string());
        ensure!(is_counted || run.output.lines().count() > nodes, "{command} has missed nodes: {}", run.output);
        Ok((run.seconds, run.megabytes))
    })?;
    Ok(runs.map(|runs| (median(runs.iter().map(|run| run.0)), median(runs.iter().map(|run| run.1)))))
}

/// The peak memory and the CPU time of a plugin by itself. kubectl, which starts it, can take more memory than it does.
fn usage(bench: &Bench, lab: &Lab, command: &str, work: &str) -> anyhow::Result<(Figure, Figure)> {
    let [runs] = alternate(bench.runs.min(3), &[command], |command| run(lab, &format!("kubectl-{command}")))?;
    let memory = Figure::new(work, median(runs.iter().map(|run| run.megabytes)), "MB");
    Ok((memory, Figure::new("Its CPU time", median(runs.iter().map(|run| run.cpu_seconds)), "s")))
}

pub(crate) fn measure(bench: &Bench, nodes: usize) -> anyhow::Result<Vec<Figure>> {
    let (lab, mut figures) = (bench.still_lab()?, Vec::new());
    fleet::add_nodes(&lab, 0..nodes)?;
    let stored = lab.block_on(lab.client().get(&fleet::node_path(0)))?;
    figures.push(Figure::new("One node as JSON", stored.to_string().len() as f64 / 1e3, "KB"));

    let [gpus, quick, plain, columns] = race(bench, &lab, nodes, [GPUS, QUICK, "get nodes", COLUMNS])?;
    for (command, (seconds, _)) in [(GPUS, gpus), (QUICK, quick)] {
        let work = format!("`{}`, {nodes} nodes", &command["gpu ".len()..]);
        let time = Figure::new(&work, seconds, "s");
        let (memory, cpu) = usage(bench, &lab, command, &work)?;
        figures.extend([
            time.clone().beside("`kubectl get nodes`", plain.0).target(Target::TimesLess(3.0)),
            time.beside("with custom columns", columns.0).target(Target::TimesLess(8.0)),
            memory.beside("`kubectl get nodes`", plain.1).target(Target::AtMost(64.0)),
            cpu,
        ]);
    }

    fleet::add_daemon_sets(&lab)?;
    fleet::add_pods(&lab, nodes)?;
    let stored = lab.list("/api/v1/namespaces/gpu-operator/pods?limit=1")?.pop().context("no pod")?;
    figures.push(Figure::new("One pod as JSON", stored.to_string().len() as f64 / 1e3, "KB"));
    let [gpus, quick, drift, plain] = race(bench, &lab, nodes, [GPUS, QUICK, DRIFT, "get nodes,pods -A"])?;
    for (command, (seconds, _)) in [(GPUS, gpus), (QUICK, quick)] {
        let work = format!("`{}`, with {} pods", &command["gpu ".len()..], nodes * crate::objects::PODS_PER_NODE);
        let peer = "`kubectl get nodes,pods -A`";
        let (memory, cpu) = usage(bench, &lab, command, &work)?;
        figures.extend([
            Figure::new(&work, seconds, "s").beside(peer, plain.0).target(Target::TimesLess(3.0)),
            memory.beside(peer, plain.1).target(Target::AtMost(96.0)),
            cpu,
        ]);
    }
    let work = "`drift`, with those pods";
    let (memory, cpu) = usage(bench, &lab, DRIFT, work)?;
    figures.extend([
        Figure::new(work, drift.0, "s").beside("`gpus`", gpus.0).target(Target::AtMostTimes(1.5)),
        memory.target(Target::AtMost(96.0)),
        cpu,
        Figure::new("`kubectl get nodes,pods -A`", plain.0, "s"),
    ]);

    let webhook = lab.install_gate(&[fleet::BY_PEOPLE])?;
    fleet::await_rest(&lab, &webhook, "adopted", nodes)?;
    figures.push(Figure::new("The server, having adopted those nodes and their pods", webhook.memory()?.peak, "MB"));
    Ok(figures)
}
