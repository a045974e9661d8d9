//! Runs CUDA on every GPU of a node, and counts them by UUID.
//!
//! Units do not count GPUs: eight time-sliced units may be one card, and MPS grants one unit per pod.

mod judge;
mod survey;
mod transcript;
pub mod vectoradd;

pub use survey::{Plan, Survey};

/// The probe's program, for `sh -c`.
const SCRIPT: &str = include_str!("probe.sh");
