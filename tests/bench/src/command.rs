//! Runs a command, and measures it.

use std::time::Instant;

use gpugate_lab::{Lab, repository};

/// One of the programs that the benchmark needs beyond the lab's.
pub(crate) fn tool(name: &str) -> String {
    repository().join(".tools/bench/bin").join(name).display().to_string()
}

/// What a command has taken, and what it has printed.
pub(crate) struct Measurement {
    pub(crate) seconds: f64,
    /// Its own, without that of the servers that it waits for.
    pub(crate) cpu_seconds: f64,
    pub(crate) megabytes: f64,
    pub(crate) output: String,
}

/// Runs a command line, which is split at spaces and must succeed.
pub(crate) fn run(lab: &Lab, line: &str) -> anyhow::Result<Measurement> {
    run_for(lab, line, 0)
}

/// The same for a command that must exit with `status`.
pub(crate) fn run_for(lab: &Lab, line: &str, status: i32) -> anyhow::Result<Measurement> {
    let mut command = lab.command(&tool("time"));
    command.args(["--quiet", "--format=%M %U %S", "--output=usage"]).args(line.split(' '));
    let started = Instant::now();
    let ended = command.output()?;
    let seconds = started.elapsed().as_secs_f64();
    anyhow::ensure!(ended.status.code() == Some(status), "{line}: {ended:?}");
    let usage = std::fs::read_to_string(lab.folder().join("usage"))?;
    let usage: Vec<f64> = usage.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [kibibytes, user, system] = usage[..] else { anyhow::bail!("time has printed {usage:?}") };
    let (megabytes, output) = (kibibytes * 1024.0 / 1e6, String::from_utf8(ended.stdout)?);
    Ok(Measurement { seconds, cpu_seconds: user + system, megabytes, output })
}
