//! `kubectl gpu status`: one screen for the person on call.

mod text;

use std::{collections::BTreeMap, ffi::OsString, process::ExitCode};

use clap::Parser;
use gpugate_engine::saved;
use gpugate_gate::{NodeDecider, outlook::Outlook};
use gpugate_model::{
    gate::State,
    hostlist::{HostList, natural_order},
    policy::Enforcement,
    report::OUTPUT_VERSION,
    snapshot::Snapshot,
};
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    exit::{Exit, Failure},
    flags::{Common, Files, HELP_TEMPLATE},
    source::{self, Live, PolicyFile},
};

/// The policy's conditions that only repeat what is said of each node.
const ABOUT_NODES: [&str; 6] =
    ["Healthy", "NodesFailed", "NodesUnverified", "RecipeViolated", "RepairNeedsPerson", "RepeatOffenders"];

/// Show what is out of service or at risk, why, since when, and what happens next. Only reads.
#[derive(Parser, Debug)]
#[command(
    name = "kubectl gpu status",
    bin_name = "kubectl gpu status",
    version,
    help_template = HELP_TEMPLATE,
    before_help = "Examples:
  kubectl gpu status                 Every node that is held, failed, in repair, unverified or at risk
  kubectl gpu status -l pool=train   The same of one pool
  kubectl gpu status -o wide         Each such node by itself, however many there are",
    after_help = "Exit status: 0 no node has failed, 1 one has, 2 bad usage or input, 3 incomplete."
)]
struct Args {
    /// Only these nodes, by name or as host lists
    #[arg(value_name = "NODE")]
    nodes: Vec<HostList>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FleetStatus<'a> {
    api_version: &'static str,
    kind: &'static str,
    at: Timestamp,
    /// What the server is doing, in words.
    server: String,
    /// How many of the selected nodes are in each state.
    counts: BTreeMap<State, usize>,
    gpus: u32,
    gpus_out_of_service: u32,
    /// The policy's conditions that are about the fleet as a whole.
    conditions: Vec<FleetCondition<'a>>,
    /// Those that need attention.
    nodes: Vec<Outlook<'a>>,
}

#[derive(Serialize)]
struct FleetCondition<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    message: &'a str,
}

pub(crate) fn main(words: &[OsString]) -> ExitCode {
    crate::main(words, run)
}

async fn read(args: &Args) -> Result<Snapshot, Failure> {
    if !args.files.paths.is_empty() {
        return Ok(saved::read_cluster(&args.files.paths)?);
    }
    let Live { api, mut cluster, .. } = Live::read_nodes(&args.common).await?;
    api.observe_leader(&mut cluster).await?;
    Ok(cluster)
}

/// What the server is doing, and whether that is to test and repair nodes.
fn server(cluster: &Snapshot, now: Timestamp) -> (String, bool) {
    if let Some(why) = source::why_policy_is_unknown(cluster) {
        return (format!("its policy cannot be read: {why}"), false);
    }
    let Some(policy) = cluster.policy() else {
        return (if cluster.policies.is_read() { "not installed" } else { "not in the files" }.to_owned(), false);
    };
    match (gpugate_triage::controller_silence(cluster, now), policy.spec.enforcement) {
        (Some(why), _) => (format!("NOT RUNNING: {why}"), false),
        (None, Enforcement::Enforce) => ("enforcing".to_owned(), true),
        (None, Enforcement::Audit) => ("in audit mode, so it places no new hold".to_owned(), false),
        (None, Enforcement::Off) => ("turned off".to_owned(), false),
    }
}

async fn run(args: Args) -> Result<Exit, Failure> {
    let policy_file = PolicyFile::read(&args.common)?;
    let (cluster, now) = (read(&args).await?, Timestamp::now());
    let policy = policy_file.instead_of(&cluster).spec;
    let selection = source::selection(&args.nodes, &args.common)?;
    source::check_names(&selection, &cluster, &policy)?;

    let (server, has_controller) = server(&cluster, now);
    let conditions = cluster.policy().into_iter().flat_map(|policy| &policy.status.conditions);
    let conditions =
        conditions.filter(|condition| condition.holds() && !ABOUT_NODES.contains(&condition.kind.as_str()));
    let mut status = FleetStatus {
        api_version: OUTPUT_VERSION,
        kind: "FleetStatus",
        at: now,
        server,
        counts: BTreeMap::new(),
        gpus: 0,
        gpus_out_of_service: 0,
        conditions: conditions
            .map(|condition| FleetCondition { kind: &condition.kind, message: &condition.message })
            .collect(),
        nodes: Vec::new(),
    };
    let (decider, kubectl) = (NodeDecider::under(&policy, &cluster, now), args.common.cluster.kubectl());
    for (node, gpus) in selection.gpu_nodes(&cluster, &policy) {
        let outlook = decider.outlook(node, &gpus, has_controller);
        let state = outlook.as_ref().map(|outlook| outlook.state).or(State::of(node)).unwrap_or(State::Unverified);
        *status.counts.entry(state).or_default() += 1;
        status.gpus = status.gpus.saturating_add(gpus.due().unwrap_or(0));
        if let Some(mut outlook) = outlook {
            let out = if outlook.takes_work { 0 } else { outlook.gpus };
            status.gpus_out_of_service = status.gpus_out_of_service.saturating_add(out);
            outlook.command = outlook.remedy.as_ref().map(|remedy| kubectl.command(remedy));
            status.nodes.push(outlook);
        }
    }
    status.nodes.sort_by_cached_key(|outlook| natural_order(outlook.name));
    if status.counts.is_empty() && !args.common.allow_empty {
        return Err(Failure::incomplete(source::NO_GPU_NODES));
    }
    args.common.format().print(&status, |wide| text::render(&status, wide))?;
    let has_failure =
        status.counts.contains_key(&State::Failed) || status.nodes.iter().any(|outlook| outlook.has_failed);
    Ok(if has_failure { Exit::Fail } else { Exit::Pass })
}
