//! The cluster as the watches last showed it.

use std::{
    collections::BTreeSet,
    sync::{
        PoisonError, RwLock, RwLockReadGuard,
        atomic::{AtomicBool, Ordering},
    },
};

use gpugate_engine::{Api, Mirror};
use gpugate_model::{
    object::{ClusterPolicy, DaemonSet, Deployment, Node, NvidiaDriver, ResourceSlice},
    policy::GpuGatePolicy,
    snapshot::Snapshot,
};

/// A snapshot that one task writes and every request reads.
#[derive(Debug, Default)]
pub struct Cache {
    cluster: RwLock<Snapshot>,
    is_filled: AtomicBool,
}

impl From<Snapshot> for Cache {
    fn from(cluster: Snapshot) -> Self {
        Self { cluster: RwLock::new(cluster), is_filled: AtomicBool::new(true) }
    }
}

impl Cache {
    /// The cluster; `None` until every kind has been listed once.
    pub fn read(&self) -> Option<RwLockReadGuard<'_, Snapshot>> {
        self.is_filled.load(Ordering::Acquire).then(|| self.cluster.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Keeps the cache up to date, for ever. While the API server is away, the last good state stays.
    pub(crate) async fn follow(&self, api: &Api) {
        let mut mirror = (Mirror::new(api).require::<GpuGatePolicy>().require::<Node>().require::<ResourceSlice>())
            .require::<DaemonSet>()
            .require::<Deployment>()
            .require::<ClusterPolicy>()
            .require::<NvidiaDriver>();
        let mut unlisted: BTreeSet<&str> = mirror.kinds().collect();
        let mut failing = BTreeSet::new();
        loop {
            let update = mirror.next().await;
            let kind = update.kind.name;
            if let Some(error) = update.error.as_ref().filter(|_| failing.insert(kind)) {
                tracing::warn!(kind, %error, "cannot watch");
            }
            if update.is_complete {
                unlisted.remove(kind);
                if failing.remove(kind) {
                    tracing::info!(kind, "watching again");
                }
            }
            update.apply(&mut self.cluster.write().unwrap_or_else(PoisonError::into_inner));
            self.is_filled.store(unlisted.is_empty(), Ordering::Release);
        }
    }
}
