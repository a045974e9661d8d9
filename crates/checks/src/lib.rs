//! The checks that prove a GPU node, and the order in which they run. No I/O.
//!
//! A [`Trial`] takes one node through a suite. Asked what comes next, it answers "run these probes",
//! "wait" or "done"; whoever holds it only carries that out.
//!
//! - [`node`]: checks that need nothing but the API's objects. A new one is a module and a line in a list.
//! - [`cuda`]: the probe that runs vectorAdd on every GPU, with its parser and its judge.
//! - [`smi`]: what nvidia-smi prints, and what it means.
//! - [`cluster`]: checks of the cluster as a whole.

pub mod cluster;
pub mod cuda;
pub mod node;
pub mod probe;
pub mod smi;

mod commands;
mod trial;
mod window;

pub use trial::{Settings, Step, Trial, Waiting};
