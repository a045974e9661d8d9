//! A lease per node, which keeps two testers from competing for its GPUs.

use std::time::Duration;

use gpugate_model::{
    object::{Kind, Node},
    text::elapsed,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Api, ApiError, api::Collection};

const LEASE: Kind = Kind { name: "Lease", group: "coordination.k8s.io", versions: &["v1"], plural: "leases" };
/// How long a killed tester keeps others waiting.
const DURATION: Duration = Duration::from_secs(20);

pub(super) struct Lease<'a> {
    leases: Collection<'a>,
    name: String,
    version: String,
}

/// Whether a node could be had.
pub(super) enum Attempt<'a> {
    Held(Lease<'a>),
    /// Someone else, named here, has it.
    Taken(String),
    /// We may not use leases. Other testers' pods still keep us waiting, which leaves only a short race.
    Unavailable,
}

fn now() -> String {
    format!("{:.6}", Timestamp::now())
}

fn version(lease: &Value) -> String {
    lease["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned()
}

impl<'a> Lease<'a> {
    pub(super) async fn acquire(
        api: &'a Api,
        namespace: &str,
        node: &Node,
        holder: &str,
    ) -> Result<Attempt<'a>, ApiError> {
        let leases = api.collection(LEASE, Some(namespace));
        // The UID always fits in a name, which the node's own name need not.
        let name = format!("gpugate-{}", node.metadata.uid);
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": node.name(), "uid": node.metadata.uid});
        let mut wanted = json!({
            "metadata": {"name": name, "ownerReferences": [owner], "labels": {"app.kubernetes.io/managed-by": "gpugate"}},
            "spec": {"holderIdentity": holder, "leaseDurationSeconds": DURATION.as_secs(), "renewTime": now()},
        });
        let stored = match leases.create(&wanted).await {
            Err(error) if error.code() == Some(409) => match leases.get::<Value>(&name).await {
                Ok(theirs) if is_live(&theirs) => {
                    return Ok(Attempt::Taken(theirs["spec"]["holderIdentity"].to_string()));
                }
                Ok(theirs) => {
                    wanted["metadata"]["resourceVersion"] = version(&theirs).into();
                    leases.merge(&name, &wanted).await
                }
                failed => failed,
            },
            created => created,
        };
        match stored {
            Ok(lease) => Ok(Attempt::Held(Self { leases, name, version: version(&lease) })),
            Err(error) if error.code() == Some(403) => Ok(Attempt::Unavailable),
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(Attempt::Taken("another tester".to_owned())),
            Err(error) => Err(error),
        }
    }

    /// Keeps the lease while `work` runs, and gives it up afterwards.
    pub(super) async fn hold_during<T>(mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        let output = loop {
            if let Ok(output) = tokio::time::timeout(DURATION / 3, &mut work).await {
                break output;
            }
            let renewal = json!({"metadata": {"resourceVersion": self.version}, "spec": {"renewTime": now()}});
            // Losing the lease costs a second tester's time at worst, so the probes go on.
            if let Ok(lease) = self.leases.merge(&self.name, &renewal).await {
                self.version = version(&lease);
            }
        };
        // If this fails, the lease runs out.
        let _ = self.leases.delete(&self.name, Some(&self.version)).await;
        output
    }
}

fn is_live(lease: &Value) -> bool {
    let renewed = lease["spec"]["renewTime"].as_str().and_then(|time| time.parse().ok());
    renewed.is_some_and(|renewed| elapsed(renewed, Timestamp::now()) < DURATION)
}
