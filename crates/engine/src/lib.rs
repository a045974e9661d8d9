//! Reads and watches a cluster, runs probes and writes verdicts. It decides nothing itself.
//!
//! ```text
//! files ─────────────┐
//!                    ├─► Snapshot ─► Verification ─► Prober ─► Jobs
//! Api ─► Mirror ─────┘                    └─► results ─► Api::change_node
//! ```

pub mod files;

mod api;
mod connect;
mod error;
mod interrupts;
mod lease;
mod mirror;
mod nodes;
mod probe;
mod trials;
mod verification;
mod watch;

pub use api::{Access, Api, Collection};
pub use connect::{ConnectError, Connection};
pub use error::ApiError;
pub use interrupts::Interrupts;
pub use lease::{Attempt, Lease};
pub use mirror::{Mirror, Update};
pub use nodes::Written;
pub use probe::{Prober, Tester};
pub use trials::{Event, Round, Trials};
pub use verification::{Options, Selection, Verification};
