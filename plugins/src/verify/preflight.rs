//! `verify --preflight`: what installing the server would do, with nothing installed.

use gpugate_checks::{cluster, subject::Subject};
use gpugate_engine::{Api, Selection, saved};
use gpugate_gate::{NodeDecider, SkyPilotNames};
use gpugate_model::{
    finding::{Cause, Observation, Status},
    held::has_our_taint,
    policy::{PolicySpec, Stance},
    remedy::Remedy,
    report::{NodeResult, Report},
    snapshot::Snapshot,
};
use jiff::Timestamp;

use crate::{
    exit::Failure,
    flags::{Common, Files},
    source::{self, Live, Policy, PolicyFile},
};

pub(super) async fn run(
    files: &Files,
    common: &Common,
    policy_file: PolicyFile,
    selection: &Selection,
) -> Result<Report, Failure> {
    if !files.paths.is_empty() {
        let cluster = saved::read_cluster(&files.paths)?;
        return report(&cluster, policy_file.instead_of(&cluster), selection, None);
    }
    let Live { api, cluster, .. } = Live::read(common, source::for_holds).await?;
    let policy = policy_file.instead_of(&cluster);
    // A server that is installed would itself refuse to have a held node released.
    let refusal =
        if cluster.policy().is_none() { try_a_write(&api, &cluster, &policy.spec, selection).await } else { None };
    report(&cluster, policy, selection, refusal)
}

/// A node that has registered with the hold taint is the best sample, since a provider may forbid removing that.
async fn try_a_write(api: &Api, cluster: &Snapshot, policy: &PolicySpec, selection: &Selection) -> Option<Observation> {
    let nodes = selection.gpu_nodes(cluster, policy).map(|(node, _)| node);
    let node = nodes.min_by_key(|node| !has_our_taint(node, &policy.hold))?;
    let error = api.try_hold_or_release(node, &policy.hold).await.err()?;
    let seen = if error.is_missing_permission() {
        Observation::new(Cause::PermissionDenied, Status::Warn, "whether the cluster allows a hold was not tried")
            .remedy("Get permission to patch nodes", Remedy::kubectl("auth can-i patch nodes"))
    } else {
        Observation::new(Cause::HoldRefused, Status::Fail, "the cluster refuses the change that holds or releases a node").remedy(
            "If the node pool has gpugate's taint, take it off the pool; on AKS, use an initialization taint. To see who refuses",
            Remedy::kubectl("get validatingwebhookconfigurations,validatingadmissionpolicies"),
        )
    };
    Some(seen.evidence(format!("a dry run on {}: {error}", node.name())))
}

fn report(
    cluster: &Snapshot,
    mut policy: Policy,
    selection: &Selection,
    refusal: Option<Observation>,
) -> Result<Report, Failure> {
    // As the chart sets it.
    policy.spec.driver.operator_on_nvswitch.get_or_insert(Stance::Deny);
    source::check_names(selection, cluster, &policy.spec)?;
    let now = Timestamp::now();
    let decider = NodeDecider::under(&policy.spec, cluster, now);
    let nodes: Vec<_> = selection.gpu_nodes(cluster, &policy.spec).collect();

    let skypilot = SkyPilotNames::of(cluster);
    let results = nodes.iter().map(|(node, gpus)| {
        let concerns = Subject { node, gpus, cluster, policy: &policy.spec, now, restarted: None }.concerns();
        let unsafe_driver = concerns.into_iter().map(|(_, concern)| concern.observation).find(|seen| seen.cause == Cause::OperatorOnNvswitch && seen.status == Status::Fail);
        let denied = unsafe_driver.map(|seen| {
            let message = format!("{}: it stays in service until it is next tested; new nodes like it would fail, and new operator objects for them be denied", seen.message);
            Observation { status: Status::Warn, message, ..seen }
        });
        let failed = decider.would_fail(node, gpus).map(|seen| {
            let message = format!("{}: enforcing would fail the node", seen.message);
            Observation { status: Status::Warn, message, ..seen }
        });
        let observations = denied.into_iter().chain(failed).chain(skypilot.rename(node, gpus)).collect();
        NodeResult { observations, ..NodeResult::about(node, gpus, &policy.spec, None) }
    });
    let mut findings = decider.frictions(nodes.iter().map(|(node, gpus)| (*node, gpus)));
    findings.extend(refusal);
    findings.extend(cluster::node_count(nodes.len(), None));
    findings.extend(cluster::check(cluster).into_iter().filter(|seen| seen.cause == Cause::PermissionDenied));
    let mut report = Report::new(results.collect(), &findings, policy.source.clone());
    report.preflight = Some(nodes.iter().map(|(node, gpus)| decider.forecast(node, gpus)).collect());
    Ok(report)
}
