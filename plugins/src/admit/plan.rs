//! What `--dry-run` prints.

use gpugate_model::report::OUTPUT_VERSION;
use serde::Serialize;

use crate::{
    exit::{Exit, Failure},
    output::{Format, lines, table::table},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Plan {
    api_version: &'static str,
    kind: &'static str,
    notes: Vec<String>,
    nodes: Vec<Step>,
}

/// What would be done to one node.
#[derive(Serialize)]
pub(super) struct Step {
    pub(super) name: String,
    pub(super) action: &'static str,
    /// Whether it needs a confirmation or `--yes`.
    pub(super) busy: bool,
}

pub(super) fn print(format: &Format, notes: Vec<String>, nodes: Vec<Step>) -> Result<Exit, Failure> {
    let plan = Plan { api_version: OUTPUT_VERSION, kind: "Plan", notes, nodes };
    format.print(&plan, |_| {
        let busy = |step: &Step| if step.busy { "yes: asks first".to_owned() } else { String::new() };
        let steps = table(
            &plan.nodes,
            &[("NODE", &|step| step.name.clone()), ("WOULD", &|step| step.action.to_owned()), ("BUSY", &busy)],
        );
        lines(plan.notes.iter().cloned().chain(steps).chain(["Dry run: nothing was changed.".to_owned()]))
    })?;
    Ok(if plan.nodes.is_empty() { Exit::Incomplete } else { Exit::Pass })
}
