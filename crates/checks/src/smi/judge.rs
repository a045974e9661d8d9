use gpugate_model::{
    finding::{Cause, Observation, Status},
    object::Node,
};

use super::GpuStatus;
use crate::commands;

/// The wording and the remedy for a fault of a GPU or its driver.
pub(crate) fn fault(node: &Node, cause: Cause, status: Status) -> Observation {
    let on_host = |command| commands::on_host(node, command);
    let (message, advice, command) = match (cause, status) {
        (Cause::FabricNotReady, Status::Fail) => (
            "the NVSwitch fabric is not ready",
            "Read Fabric Manager's log; its version must equal the driver's",
            on_host("journalctl -u nvidia-fabricmanager"),
        ),
        (Cause::FabricNotReady, _) => {
            ("the NVSwitch fabric is not known to be whole", "Read its state on the host", on_host("nvidia-smi -q"))
        }
        (Cause::DriverMismatch, _) => (
            "the kernel's driver and its libraries differ in version",
            "Drain the node, then reboot it",
            commands::drain(node),
        ),
        (Cause::DriverNotLoaded, _) => {
            ("the driver is not loaded", "Look for NVRM lines in the kernel log", on_host("dmesg"))
        }
        (Cause::GpuLost, _) => (
            "a GPU does not answer",
            "Drain the node and restart its machine; replace it if that does not help",
            commands::drain(node),
        ),
        (Cause::EccUncorrectable, Status::Fail) => (
            "GPU memory has uncorrectable errors",
            "Drain the node, then reboot it; replace it if they return",
            commands::drain(node),
        ),
        (Cause::EccUncorrectable, _) => (
            "a GPU has had uncorrectable on-chip errors before",
            "Watch whether the count grows",
            on_host("nvidia-smi -q -d ECC"),
        ),
        (Cause::RowRemap, Status::Fail) => (
            "a bad memory row is not remapped",
            "Drain the node, then reboot it; replace it if the remapping has failed",
            commands::drain(node),
        ),
        (Cause::RowRemap, _) => {
            ("a weak memory row waits to be remapped", "Reboot the node when it is convenient", commands::drain(node))
        }
        (Cause::GpuThrottled, _) => (
            "heat or the power supply slows a GPU",
            "Have its cooling and power checked",
            on_host("nvidia-smi -q -d PERFORMANCE,TEMPERATURE,POWER"),
        ),
        _ => ("a GPU needs a reset", "Drain the node, then reboot it", commands::drain(node)),
    };
    Observation::new(cause, status, message).remedy(advice, command)
}

pub(crate) fn gpu_lost(node: &Node, evidence: &str) -> Observation {
    fault(node, Cause::GpuLost, Status::Fail).evidence(evidence)
}

/// The faults that nvidia-smi's error lines show. They can stand among good output, with exit status 0.
pub fn errors(node: &Node, output: &str) -> Vec<Observation> {
    const SIGNS: [(&str, Cause); 7] = [
        ("Unable to determine the device handle", Cause::GpuLost),
        ("GPU is lost", Cause::GpuLost),
        ("No devices were found", Cause::GpuLost),
        ("Driver/library version mismatch", Cause::DriverMismatch),
        ("couldn't communicate with the NVIDIA driver", Cause::DriverNotLoaded),
        ("Driver Not Loaded", Cause::DriverNotLoaded),
        ("Failed to initialize NVML: GPU requires reset", Cause::GpuNeedsReset),
    ];
    let first = |(sign, cause): &(&str, Cause)| {
        Some(fault(node, *cause, Status::Fail).evidence(output.lines().find(|line| line.contains(sign))?))
    };
    SIGNS.iter().filter_map(first).collect()
}

/// The faults of one GPU. `fabric_is_due` on boards where a sound GPU reports a completed fabric.
pub fn judge(node: &Node, gpu: &GpuStatus, fabric_is_due: bool) -> Vec<Observation> {
    let name = gpu.uuid.as_deref().or(gpu.bus_id.as_deref()).unwrap_or("a GPU");
    [fabric(gpu, fabric_is_due), reset(gpu), ecc(gpu), remap(gpu), slowdown(gpu)]
        .into_iter()
        .flatten()
        .map(|(cause, status, evidence)| fault(node, cause, status).evidence(format!("{name}: {evidence}")))
        .collect()
}

type Fault = Option<(Cause, Status, String)>;

fn fabric(gpu: &GpuStatus, is_due: bool) -> Fault {
    let Some(fabric) = &gpu.fabric else {
        return is_due
            .then(|| (Cause::FabricNotReady, Status::Incomplete, "nvidia-smi has no Fabric section".to_owned()));
    };
    let status = match fabric.state.as_str() {
        _ if gpu.fabric_is_up() && fabric.health == "Limited Capacity" => Status::Warn,
        _ if gpu.fabric_is_up() => return None,
        // The State of a GPU outside any fabric. A stuck one reads N/A too, but as its Status.
        "N/A" | "Not Supported" if !is_due => return None,
        "N/A" | "Not Supported" | "In Progress" | "Not Started" => Status::Fail,
        "Completed" if !"Success".starts_with(&fabric.status) || fabric.health == "Unhealthy" => Status::Fail,
        _ => Status::Incomplete,
    };
    let health =
        if ["", "N/A"].contains(&&*fabric.health) { String::new() } else { format!(", health {}", fabric.health) };
    Some((Cause::FabricNotReady, status, format!("fabric state {}, status {}{health}", fabric.state, fabric.status)))
}

fn reset(gpu: &GpuStatus) -> Fault {
    (!gpu.recovery.is_empty()).then(|| (Cause::GpuNeedsReset, Status::Fail, gpu.recovery.join(", ")))
}

fn ecc(gpu: &GpuStatus) -> Fault {
    let (status, evidence) = match (gpu.uncorrectable_errors, gpu.lifetime_sram_errors) {
        (Some(errors @ 1..), _) => (Status::Fail, format!("{errors} uncorrectable since the driver was loaded")),
        _ if !gpu.worn_out.is_empty() => (Status::Fail, gpu.worn_out.join(", ")),
        // Old errors in DRAM are not held against a GPU: their rows have been remapped.
        (_, Some(errors @ 1..)) => (Status::Warn, format!("{errors} uncorrectable in SRAM over its life")),
        _ => return None,
    };
    Some((Cause::EccUncorrectable, status, evidence))
}

fn remap(gpu: &GpuStatus) -> Fault {
    let (status, evidence) = match (gpu.remap_failed, gpu.remap_pending, gpu.rows_remapped) {
        (true, ..) => (Status::Fail, "a remapping has failed"),
        (_, true, Some(0)) => (Status::Warn, "a remapping is pending after correctable errors"),
        (_, true, _) => (Status::Fail, "a remapping is pending after an uncorrectable error"),
        _ => return None,
    };
    Some((Cause::RowRemap, status, evidence.to_owned()))
}

/// The hardware's own slowdown halves the clocks or worse; the driver's is gentle.
fn slowdown(gpu: &GpuStatus) -> Fault {
    let status = if gpu.slowdowns.iter().any(|reason| reason.starts_with("HW")) { Status::Fail } else { Status::Warn };
    (!gpu.slowdowns.is_empty()).then(|| (Cause::GpuThrottled, status, gpu.slowdowns.join(", ")))
}
