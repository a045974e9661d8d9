//! The cluster as the watches last showed it. While the API server is away, the last good state stays.

use std::sync::{
    PoisonError, RwLock, RwLockReadGuard,
    atomic::{AtomicBool, Ordering},
};

use gpugate_engine::Update;
use gpugate_model::snapshot::Snapshot;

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

    /// Makes a change. `is_filled` says whether every kind has now been listed once.
    pub(crate) fn apply(&self, update: Update, is_filled: bool) {
        update.apply(&mut self.cluster.write().unwrap_or_else(PoisonError::into_inner));
        self.is_filled.store(is_filled, Ordering::Release);
    }
}
