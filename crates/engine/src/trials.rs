//! Many nodes on their way through a suite at once. The plugins and the controller both test through this.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use gpugate_checks::{
    Settings, Step, Trial, Waiting,
    probe::{Outcome, Probe},
};
use gpugate_model::{
    object::{Node, Object, Pod},
    policy::PolicySpec,
    report::NodeResult,
    snapshot::Snapshot,
};
use jiff::Timestamp;
use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{ApiError, Prober, Update};

/// What has happened in a run.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// This node's trial begins once the next event is asked for.
    Enrolled(String),
    /// This node now waits for something else.
    Waiting(String, Waiting),
    /// A node's trial is over.
    Finished(Box<NodeResult>),
}

/// One round of a node's probes that has ended.
pub struct Round {
    node: String,
    outcomes: Vec<(Probe, Outcome)>,
    /// Cancelled if the trial that asked for it is over, so that the node's next trial does not take it for its own.
    wanted: CancellationToken,
}

struct Entry {
    trial: Trial,
    waiting: Option<Waiting>,
    /// Stops the trial's probes when the entry goes.
    probes: DropGuard,
}

/// The trials under way. Their holder keeps the snapshot, and says when it or the time has changed.
pub struct Trials {
    /// Runs the probes. While there is none, trials wait for their turn.
    pub prober: Option<Arc<Prober>>,
    /// How many nodes may be probed at once.
    pub parallel: usize,
    limit: Option<Instant>,
    running: BTreeMap<String, Entry>,
    rounds: JoinSet<Round>,
    events: VecDeque<Event>,
    /// The kinds that are not being seen. Nothing is judged meanwhile.
    outages: BTreeMap<&'static str, (Instant, ApiError)>,
}

impl Trials {
    /// How often [`Self::step_all`] should be called.
    pub const TICK: Duration = Duration::from_millis(500);

    /// No trials yet. Should we be killed, their probes expire soon after `limit`.
    pub fn new(parallel: usize, limit: Option<Instant>) -> Self {
        Self {
            prober: None,
            parallel,
            limit,
            running: BTreeMap::new(),
            rounds: JoinSet::new(),
            events: VecDeque::new(),
            outages: BTreeMap::new(),
        }
    }

    /// Adds a trial of `node`, which takes its first step when it is next stepped.
    pub fn begin(&mut self, node: &Node, settings: Settings) {
        let entry =
            Entry { trial: Trial::new(node, settings), waiting: None, probes: CancellationToken::new().drop_guard() };
        self.running.insert(node.name().to_owned(), entry);
    }

    /// Ends the trial of `node` without a result.
    pub fn abandon(&mut self, node: &str) {
        self.running.remove(node);
    }

    /// Whether `node` is on trial.
    pub fn contains(&self, node: &str) -> bool {
        self.running.contains_key(node)
    }

    /// Whether no trial is under way.
    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// The oldest event that has not been taken.
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Since when, and why, nodes or pods are not being seen.
    pub fn outage(&self) -> Option<&(Instant, ApiError)> {
        self.outages.values().min_by_key(|(since, _)| *since)
    }

    /// Learns from `update`, before it is applied to `cluster`, whether the cluster is being seen.
    pub fn note(&mut self, update: &Update, cluster: &Snapshot) {
        if update.kind != Node::KIND && !(update.kind == Pod::KIND && cluster.pods.is_read()) {
            return;
        }
        if let Some(error) = &update.error {
            self.outages.entry(update.kind.name).or_insert_with(|| (Instant::now(), error.clone()));
        } else if update.is_complete {
            self.outages.remove(update.kind.name);
            self.running.values_mut().for_each(|entry| entry.trial.watch_was_interrupted());
        }
    }

    /// Waits for a round of probes to end. It is safe to cancel.
    pub async fn next_round(&mut self) -> Round {
        match self.rounds.join_next().await {
            Some(Ok(round)) => round,
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            _ => std::future::pending().await,
        }
    }

    /// Hands `round` to its trial, and the freed turn to the next.
    pub fn round_ended(&mut self, round: Round, cluster: &Snapshot, policy: &PolicySpec) {
        if let Some(entry) = self.running.get_mut(&round.node).filter(|_| !round.wanted.is_cancelled()) {
            entry.trial.probes_ended(round.outcomes);
        }
        self.step(&round.node, cluster, policy);
        let next = self.running.iter().find(|(_, entry)| entry.waiting == Some(Waiting::Turn));
        if let Some(next) = next.map(|(name, _)| name.clone()) {
            self.step(&next, cluster, policy);
        }
    }

    /// Lets every trial see the time.
    pub fn step_all(&mut self, cluster: &Snapshot, policy: &PolicySpec) {
        for name in self.running.keys().cloned().collect::<Vec<_>>() {
            self.step(&name, cluster, policy);
        }
    }

    /// Lets the trial of `node` see a change. Call it after each one, so that no flap goes unseen.
    pub fn step(&mut self, node: &str, cluster: &Snapshot, policy: &PolicySpec) {
        let Some(entry) = self.running.get_mut(node).filter(|_| self.outages.is_empty()) else { return };
        let prober = self.prober.clone().filter(|_| self.rounds.len() < self.parallel);
        let waiting = match entry.trial.step(cluster, policy, Timestamp::now(), prober.is_some()) {
            Step::Wait(waiting) => waiting,
            Step::Probe(probes) => {
                if let Some((prober, node)) = prober.zip(cluster.nodes.get(node).cloned()) {
                    let (limit, wanted) = (self.limit, entry.probes.token().clone());
                    self.rounds.spawn(async move {
                        Round {
                            outcomes: prober.run(&node, probes, limit, &wanted).await,
                            node: node.name().to_owned(),
                            wanted,
                        }
                    });
                }
                Waiting::Probes
            }
            Step::Done(result) => {
                self.running.remove(node);
                return self.events.push_back(Event::Finished(result));
            }
        };
        if entry.waiting.replace(waiting.clone()).as_ref() != Some(&waiting) {
            self.events.push_back(Event::Waiting(node.to_owned(), waiting));
        }
    }

    /// Ends every trial with its result so far, because the run's `time` is up.
    pub(crate) fn cut_short(&mut self, cluster: &Snapshot, policy: &PolicySpec, time: Duration) {
        for (_, mut entry) in std::mem::take(&mut self.running) {
            self.events.push_back(Event::Finished(Box::new(entry.trial.out_of_time(
                cluster,
                policy,
                Timestamp::now(),
                time,
            ))));
        }
    }

    /// Stops all probes, and removes their pods.
    pub async fn close(mut self) {
        self.running.clear();
        while self.rounds.join_next().await.is_some() {}
        if let Some(prober) = &self.prober {
            prober.clean_up().await;
        }
    }
}
