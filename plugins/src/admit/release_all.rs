//! `--release-all`: the emergency exit. It needs only the API server, not the controller or the webhook.

use std::{collections::BTreeSet, time::Duration};

use gpugate_engine::Selection;
use gpugate_gate::NodeDecider;
use gpugate_model::{
    held::is_held, object::Object, policy::GpuGatePolicy, remedy::Remedy, report::Report, snapshot::Knowledge,
    text::one_line,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Args, kubernetes};
use crate::{
    exit::{Exit, Failure},
    output::{note, publish::Publisher},
    source::{self, Live, PolicyFile},
};

/// Time for the API server and the webhook to see the new policy, and so to stop placing holds.
const SETTLING: Duration = Duration::from_secs(2);

pub(super) async fn run(args: &Args, mut live: Live, publisher: &Publisher) -> Result<Exit, Failure> {
    let reason = args.reason.as_deref().unwrap_or_default();
    if args.dry_run {
        note("Would turn enforcement off.");
    } else if let Knowledge::Refused(why) = &live.cluster.policies.knowledge {
        note(format_args!("warning: enforcement stays as it is, so new nodes may be held: {}", one_line(why)));
    } else if live.cluster.policy().is_some() {
        let why = format!("by {} at {:.0}: {reason}", live.api.user().await?, Timestamp::now());
        let off = json!({"metadata": {"annotations": {"gpugate.dev/turned-off": why}}, "spec": {"enforcement": "off"}});
        live.api.collection(GpuGatePolicy::KIND, None).merge::<Value>(GpuGatePolicy::NAME, &off).await?;
        let turn_on =
            Remedy::kubectl(r#"patch gpugatepolicy default --type merge -p '{"spec":{"enforcement":"enforce"}}'"#);
        note(format_args!(
            "Enforcement is off. To turn it on again: {}",
            args.common.cluster.kubectl().command(&turn_on)
        ));
        note(
            "If Helm or Argo CD sets policy.enforcement, set it to off there too, and later turn it on there instead.",
        );
        tokio::time::sleep(SETTLING).await;
        live = Live::read(&args.common, source::for_holds).await?;
    }
    let policy = PolicyFile::default().instead_of(&live.cluster);
    let decider = NodeDecider::under(&policy.spec, &live.cluster, Timestamp::now());
    let nodes = decider.gpu_nodes().map(|(node, _)| node);
    let held = nodes.filter(|node| !decider.is_in_service(node) || is_held(node, &policy.spec.hold));
    let names: BTreeSet<String> = held.map(|node| node.name().to_owned()).collect();
    if names.is_empty() {
        note("No node is held.");
        if args.common.format().is_for_people() {
            return Ok(Exit::Pass);
        }
        let mut report = Report::new(Vec::new(), &[], policy.source);
        report.allow_no_nodes();
        return publisher.publish(args.common.format(), &report);
    }
    let selection = Selection { names, ..Selection::default() };
    kubernetes::override_by_hand(args, &live, policy, &selection, publisher).await
}
