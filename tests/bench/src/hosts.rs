//! What runs without a cluster: a long kernel log, and Slurm's prolog.

use std::{
    fs::File,
    io::{BufWriter, Write as _},
    process::Command,
    time::Instant,
};

use anyhow::ensure;
use gpugate_lab::{Equipment, Lab, Scenario, repository};

use crate::{
    Bench, command,
    figure::{Figure, Target, alternate, median},
};

const LOG_LINES: usize = 10_000_000;
const LINES_PER_XID: usize = 10_000;
/// Every real host has such lines, and each is looked up among the known errors.
const BOOT_LOG: &str = "\
[    9.104211] mlx5_core 0000:19:00.0: firmware version: 28.39.1002
[   11.310552] nvidia: loading out-of-tree module taints kernel.
[   11.402117] nvidia-nvlink: Nvlink Core is being initialized, major device number 234
";

pub(crate) fn measure(bench: &Bench) -> anyhow::Result<Vec<Figure>> {
    let lab = bench.still_lab()?;
    // The prolog goes first, so that it is not timed while the kernel writes a gigabyte back to disk.
    Ok([vec![prolog(bench, &lab)?], kernel_log(&lab)?].concat())
}

fn kernel_log(lab: &Lab) -> anyhow::Result<Vec<Figure>> {
    let mut log = BufWriter::new(File::create(lab.folder().join("kernel.log"))?);
    for line in 0..LOG_LINES {
        let text = if line % LINES_PER_XID == 0 {
            "NVRM: Xid (PCI:0000:18:00): 13, pid=4711, name=python, Graphics SM Warp Exception"
        } else {
            "audit: type=1400 apparmor=\"STATUS\" operation=\"profile_load\" name=\"containerd\" pid=1"
        };
        writeln!(log, "[{line:>8}.000000] {text}")?;
    }
    let gigabytes = log.into_inner()?.metadata()?.len() as f64 / 1e9;
    let run = command::run(lab, "kubectl-gpu triage -f kernel.log")?;
    ensure!(run.output.contains(&format!("Xid 13 x{}", LOG_LINES / LINES_PER_XID)), "{}", run.output);
    Ok(vec![
        Figure::new(format!("`triage -f` on a kernel log of {gigabytes:.1} GB"), run.seconds, "s")
            .target(Target::AtMost(10.0)),
        Figure::new("Its memory", run.megabytes, "MB").target(Target::AtMost(20.0)),
    ])
}

fn prolog(bench: &Bench, lab: &Lab) -> anyhow::Result<Figure> {
    Equipment::of(&Scenario::parse("nodes: [{name: host, machine: metal-h200-8}]")?, "host", lab.folder())?;
    std::fs::write(lab.folder().join("kernel"), BOOT_LOG)?;
    let tools = repository().join("tests/lab/tools");
    let (tools, smi) = (tools.display().to_string(), tools.join("nvidia-smi").display().to_string());
    let check = ["kubectl-gpu-verify", "--local", "--suite=quick", "--drain-reason", "--tool-path", &tools];
    let milliseconds = |command: &mut Command| {
        let started = Instant::now();
        let output = command.output()?;
        ensure!(output.status.success(), "{output:?}");
        Ok(started.elapsed().as_secs_f64() * 1e3)
    };
    let runs = alternate(bench.runs * 20, &[&check[..], &[&smi, "-q"]], |words| {
        milliseconds(
            lab.command(words[0])
                .args(&words[1..])
                .envs(["LAB_GPUS", "GPUGATE_HOST_ROOT"].map(|name| (name, lab.folder()))),
        )
    })?;
    let [ours, alone] = runs.map(median);
    let figure = Figure::new("`verify --local --suite quick`", ours, "ms");
    Ok(figure.beside("the stand-in for nvidia-smi alone", alone).target(Target::Within(20.0)))
}
