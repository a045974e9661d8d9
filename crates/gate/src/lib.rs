//! A node's whole life: when it is held, tested and released. No I/O, and all state that matters is on the Node.
//!
//! Three writers share these rules, and each of their writes is one patch under an optimistic lock:
//!
//! - the webhook applies [`NodeDecider::decide`] to anyone's write;
//! - the controller carries out what a [`supervisor::Supervisor`] tells it to;
//! - `admit` carries out what an [`admission::Admission`] tells it to.
//!
//! `tests/simulation` drives all three together, and checks the invariants of `docs/gate.md` after every step.

pub mod admission;
pub mod budget;
pub mod drain;
pub mod outlook;
pub mod pod_names;
pub mod supervisor;

mod autoscaling;
mod by_hand;
mod decide;
mod decider;
mod hold;
mod naming;
mod need;
mod outage;
mod past;
mod patch;
mod preflight;
mod proof;
mod recheck;
mod recipe;
mod results;
mod review;
mod settle;
mod signals;
mod skypilot;
mod uninstall;
mod untested;

pub use decide::Writer;
pub use decider::{Decision, NodeDecider};
pub use outage::{is_failed_by_a_monitor, outage_cause};
pub use patch::{Operation, differs, json_patch, merge_patch};
pub use recheck::Due;
pub use results::{Discarded, FinishedTest, KnownFaults};
pub use review::Objection;
pub use skypilot::SkyPilotNames;
pub use uninstall::without_gpugate;
