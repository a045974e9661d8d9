//! What nvidia-smi prints, and what it means.
//!
//! NVIDIA promises nothing about this output, so values are found by their path, never by position,
//! and unknown keys are ignored.

mod judge;
mod list;
mod outline;
mod query;

pub use judge::{errors, judge};
pub(crate) use judge::{fault, gpu_lost};
pub use list::{Listed, list};
pub use query::{Fabric, GpuStatus, Query, query};
