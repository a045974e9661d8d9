//! One watch on a run's probe pods, shared out to the tasks that wait for them.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::StreamExt as _;
use gpugate_model::{keys, object::Pod};
use tokio::sync::watch::{Receiver, Sender};
use tokio_util::task::AbortOnDropHandle;

use super::manifest::JOB_LABEL;
use crate::{
    Api,
    watch::{Scope, Seen, watch},
};

/// What has become of a Job's pod.
#[derive(Clone, Debug, Default)]
pub(super) enum PodState {
    #[default]
    Awaited,
    Present(Box<Pod>),
    Gone,
}

type Board = Arc<Mutex<HashMap<String, Sender<PodState>>>>;

pub(super) struct ProbePods {
    by_job: Board,
    _watch: AbortOnDropHandle<()>,
}

impl ProbePods {
    pub(super) fn watch(api: &Api, namespace: &str, run: &str) -> Self {
        let scope = Scope {
            namespace: Some(namespace.to_owned()),
            labels: Some(format!("{}={run}", keys::PROBE_RUN)),
            keep: |_| true,
            recheck: Duration::MAX..=Duration::MAX,
        };
        let by_job = Board::default();
        let board = Arc::clone(&by_job);
        let task = watch::<Pod>(api.clone(), scope).for_each(move |seen| {
            post(&mut board.lock().unwrap_or_else(PoisonError::into_inner), seen);
            std::future::ready(())
        });
        Self { by_job, _watch: AbortOnDropHandle::new(tokio::spawn(task)) }
    }

    /// Follows the pod of `job`. Call it before the Job is created.
    pub(super) fn follow(&self, job: &str) -> Receiver<PodState> {
        let mut by_job = self.by_job.lock().unwrap_or_else(PoisonError::into_inner);
        // The controller's run never ends.
        by_job.retain(|_, state| state.receiver_count() > 0 || matches!(*state.borrow(), PodState::Present(_)));
        by_job.entry(job.to_owned()).or_default().subscribe()
    }

    /// Whether any pod of the run still exists.
    pub(super) fn any_left(&self) -> bool {
        let by_job = self.by_job.lock().unwrap_or_else(PoisonError::into_inner);
        by_job.values().any(|state| matches!(*state.borrow(), PodState::Present(_)))
    }
}

fn post(by_job: &mut HashMap<String, Sender<PodState>>, seen: Seen<Pod>) {
    let job = |pod: &Pod| pod.metadata.labels.get(JOB_LABEL).unwrap_or_default().to_owned();
    let mut set = |job: String, state| drop(by_job.entry(job).or_default().send_replace(state));
    match seen {
        Seen::Put(pod) => set(job(&pod), PodState::Present(Box::new(pod))),
        Seen::Removed(pod) => set(job(&pod), PodState::Gone),
        Seen::All(pods) => {
            let mut listed: HashMap<String, Pod> = pods.into_iter().map(|pod| (job(&pod), pod)).collect();
            for (job, state) in by_job {
                let was_present = matches!(*state.borrow(), PodState::Present(_));
                match listed.remove(job) {
                    Some(pod) => drop(state.send_replace(PodState::Present(Box::new(pod)))),
                    None if was_present => drop(state.send_replace(PodState::Gone)),
                    None => {}
                }
            }
        }
        // Whoever runs the probes also watches nodes, and gives up if the cluster stays away.
        Seen::Lost(_) => {}
    }
}
