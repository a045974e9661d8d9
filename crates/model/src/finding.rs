//! What a check has to say: a stable cause, the evidence, and the next command.

use serde::{Deserialize, Serialize};

use crate::{keyword::keywords, text::one_line};

keywords! {
    /// The result of a check, from best to worst.
    Status {
        /// Proven.
        Pass = "pass",
        /// Usable, with something to know.
        Warn = "warn",
        /// Could not be tested. This never marks a node.
        Incomplete = "incomplete",
        /// Shown to be broken.
        Fail = "fail",
    }
}

keywords! {
    /// Why something is not a pass. These are stable identifiers.
    Cause {
        /// The kubelet does not report Ready.
        NodeNotReady = "node-not-ready",
        /// A node is gone, or fewer nodes joined than were expected.
        NodeMissing = "node-missing",
        /// The node rebooted, flapped or lost GPUs while it was watched.
        NodeUnstable = "node-unstable",
        /// A node condition reports a fault other than of a GPU.
        NodeUnhealthy = "node-unhealthy",
        /// A driver upgrade or MIG change is under way.
        NodeInMaintenance = "node-in-maintenance",
        /// The provider's own GPU checks report a fault.
        ProviderGpuError = "provider-gpu-error",
        /// The provider has scheduled maintenance.
        ProviderMaintenance = "provider-maintenance",
        /// The node offers no GPU to pods.
        NoAllocatableGpu = "no-allocatable-gpu",
        /// The node has more or fewer GPUs than its kind should.
        GpuCountMismatch = "gpu-count-mismatch",
        /// A part of the GPU stack is missing or unhealthy on the node.
        ComponentUnhealthy = "component-unhealthy",
        /// The MIG layout could not be applied, or does not fit the MIG strategy.
        MigConfigFailed = "mig-config-failed",
        /// The GPU Operator installs the driver on an NVSwitch node.
        OperatorOnNvswitch = "operator-on-nvswitch",
        /// The kernel driver is not running.
        DriverNotLoaded = "driver-not-loaded",
        /// The kernel driver and its libraries differ in version.
        DriverMismatch = "driver-mismatch",
        /// The NVSwitch fabric has not initialized.
        FabricNotReady = "fabric-not-ready",
        /// A CUDA program failed or hung.
        CudaFailed = "cuda-failed",
        /// A GPU no longer answers.
        GpuLost = "gpu-lost",
        /// The driver asks for a reset or a reboot.
        GpuNeedsReset = "gpu-needs-reset",
        /// GPU memory has had uncorrectable errors.
        EccUncorrectable = "ecc-uncorrectable",
        /// A memory row waits to be remapped, or could not be.
        RowRemap = "row-remap",
        /// Heat or the power supply slows a GPU.
        GpuThrottled = "gpu-throttled",
        /// An image could not be pulled.
        ImagePull = "image-pull",
        /// The probe's image does not suit the GPU, the CPU or the driver.
        ImageIncompatible = "image-incompatible",
        /// GPUs were in use, so they were not tested.
        GpusBusy = "gpus-busy",
        /// A hold keeps away a DaemonSet that the node needs.
        HoldBlocksDaemonset = "hold-blocks-daemonset",
        /// The cluster does not have exactly one default StorageClass.
        StorageClass = "storage-class",
        /// There is no probe for this vendor's GPUs.
        UnsupportedVendor = "unsupported-vendor",
        /// No GPU node matches.
        NoGpuNodes = "no-gpu-nodes",
        /// The API server refused a request that the check needs.
        PermissionDenied = "permission-denied",
        /// Pod Security, a quota or another admission rule refused the probe pod.
        ProbeRefused = "probe-refused",
        /// The probe did not run to its end, or its output could not be read.
        ProbeIncomplete = "probe-incomplete",
        /// The node passed, but waits for a gate that someone else opens.
        GateMissing = "gate-missing",
        /// The node passed, but someone else's cordon remains.
        NodeCordoned = "node-cordoned",
        /// A person has withheld the node.
        HeldByHand = "held-by-hand",
        /// A person has released the node without proof.
        ReleasedByForce = "released-by-force",
        /// An autoscaler is present that does not know the hold taint's key.
        AutoscalerUnaware = "autoscaler-unaware",
        /// A node is not held, because that would leave the cluster's own Deployments without one.
        HoldWaived = "hold-waived",
        /// A scheduler would come to know a GPU by another name.
        AcceleratorNameMismatch = "accelerator-name-mismatch",
        /// The result could not be stored on the node.
        NotRecorded = "not-recorded",
    }
}

/// One thing seen on one node, or on the cluster as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    /// The stable cause.
    pub cause: Cause,
    /// How bad it is.
    pub status: Status,
    /// What is wrong, in words that fit every node that shares it. Particulars go in the evidence.
    pub message: String,
    /// What was seen.
    pub evidence: Vec<String>,
    /// What to do.
    pub advice: String,
    /// The next command to run.
    pub command: String,
}

impl Observation {
    /// An observation that still lacks its evidence and its remedy.
    pub fn new(cause: Cause, status: Status, message: impl Into<String>) -> Self {
        Self {
            cause,
            status,
            message: message.into(),
            evidence: Vec::new(),
            advice: String::new(),
            command: String::new(),
        }
    }

    /// Adds a line of evidence. It may come from a node or a log, so it is made safe to print.
    #[must_use]
    pub fn evidence(mut self, seen: impl AsRef<str>) -> Self {
        self.evidence.push(one_line(seen.as_ref()));
        self
    }

    /// Says what to do, and with which command.
    #[must_use]
    pub fn remedy(self, advice: impl Into<String>, command: impl Into<String>) -> Self {
        Self { advice: advice.into(), command: command.into(), ..self }
    }
}
