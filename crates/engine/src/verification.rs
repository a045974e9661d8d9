//! Takes many nodes through their trials at once, on a live cluster.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use gpugate_checks::{
    Settings, Step, Trial, Waiting,
    probe::{Outcome, Probe},
};
use gpugate_model::{
    gate::{Standing, Trust},
    gpus::Gpus,
    object::{Node, Object, Pod, Selector},
    policy::{PolicySpec, Suite},
    report::NodeResult,
    snapshot::Snapshot,
};
use jiff::Timestamp;
use tokio::{
    task::JoinSet,
    time::{Instant, Interval, MissedTickBehavior},
};
use tokio_util::sync::CancellationToken;

use crate::{ApiError, Mirror, Prober, Update};

const TICK: Duration = Duration::from_millis(500);
/// How long the cluster may be away, as for a restart of its API server, before the run is given up.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(30);

/// Which nodes a command is about.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only these; all, if there are none.
    pub names: BTreeSet<String>,
    /// Only those with these labels.
    pub labels: Selector,
}

impl Selection {
    /// Whether `node` is selected.
    pub fn contains(&self, node: &Node) -> bool {
        (self.names.is_empty() || self.names.contains(node.name())) && self.labels.matches(node.labels())
    }

    /// The selected nodes that have GPUs.
    pub fn gpu_nodes<'a>(
        &'a self,
        cluster: &'a Snapshot,
        policy: &'a PolicySpec,
    ) -> impl Iterator<Item = (&'a Node, Gpus)> {
        cluster
            .nodes
            .iter()
            .filter(|node| self.contains(node))
            .filter_map(|node| Some((node, Gpus::of(node, cluster, policy)?)))
    }
}

/// How to run.
#[derive(Clone, Debug)]
pub struct Options {
    /// Which nodes.
    pub selection: Selection,
    /// Go on taking in nodes until there have been this many.
    pub expect_nodes: Option<usize>,
    /// In place of each pool's suite.
    pub suite: Option<Suite>,
    /// In place of each pool's window.
    pub stability: Option<Duration>,
    /// Whether busy GPUs are only a warning.
    pub allow_busy: bool,
    /// Whether they are also only a warning on a node whose proof is current: they passed on this very boot.
    pub trust_proof: bool,
    /// How long the whole run may take.
    pub timeout: Duration,
    /// How many nodes may be probed at once.
    pub parallel: usize,
}

impl Options {
    /// How to test `node`.
    pub fn settings_for(&self, node: &Node, cluster: &Snapshot, policy: &PolicySpec) -> Settings {
        let rules = policy.rules_for(node);
        let is_proven = || {
            Gpus::of(node, cluster, policy).is_some_and(|gpus| Standing::of(node, &gpus, &rules).trust == Trust::Proven)
        };
        Settings {
            suite: self.suite.unwrap_or(rules.suite),
            stability: self.stability.unwrap_or(rules.stability),
            allow_busy: self.allow_busy || (self.trust_proof && is_proven()),
        }
    }
}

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

struct Entry {
    trial: Trial,
    waiting: Option<Waiting>,
    cancel: CancellationToken,
}

/// A run in progress. Ask it for events until there are none, then [`close`](Self::close) it.
pub struct Verification {
    cluster: Snapshot,
    mirror: Mirror,
    policy: PolicySpec,
    options: Options,
    prober: Option<Arc<Prober>>,
    enrolled: BTreeSet<String>,
    running: BTreeMap<String, Entry>,
    rounds: JoinSet<(String, Vec<(Probe, Outcome)>)>,
    events: VecDeque<Event>,
    tick: Interval,
    limit: Instant,
    /// The kinds that are not being seen. Nothing is judged meanwhile.
    outages: BTreeMap<&'static str, (Instant, ApiError)>,
}

impl Verification {
    /// Begins with the selected nodes of `cluster`, which `mirror` has filled. A suite with probes needs a `prober`.
    pub fn start(
        cluster: Snapshot,
        mirror: Mirror,
        policy: PolicySpec,
        options: Options,
        prober: Option<Prober>,
    ) -> Self {
        let mut tick = tokio::time::interval(TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut run = Self {
            limit: Instant::now() + options.timeout,
            cluster,
            mirror,
            policy,
            options,
            prober: prober.map(Arc::new),
            enrolled: BTreeSet::new(),
            running: BTreeMap::new(),
            rounds: JoinSet::new(),
            events: VecDeque::new(),
            tick,
            outages: BTreeMap::new(),
        };
        run.enrol();
        run
    }

    /// The cluster as it was last seen.
    pub fn cluster(&self) -> &Snapshot {
        &self.cluster
    }

    /// How many nodes have been taken in.
    pub fn enrolled(&self) -> usize {
        self.enrolled.len()
    }

    /// The next event; `None` when the run is over. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Event>, ApiError> {
        while self.events.is_empty() && (self.awaits_nodes() || !self.running.is_empty()) {
            tokio::select! {
                // News comes first, so that no window closes on a node whose flap is waiting to be read.
                biased;
                update = self.mirror.next() => self.take_in(update)?,
                Some(Ok((name, round))) = self.rounds.join_next() => self.round_ended(&name, round),
                _ = self.tick.tick() => self.pass_time()?,
            }
        }
        Ok(self.events.pop_front())
    }

    /// Stops all probes, removes their pods, and gives back the cluster as it was last seen.
    pub async fn close(mut self) -> Snapshot {
        for entry in self.running.values() {
            entry.cancel.cancel();
        }
        while self.rounds.join_next().await.is_some() {}
        if let Some(prober) = &self.prober {
            prober.clean_up().await;
        }
        self.cluster
    }

    fn awaits_nodes(&self) -> bool {
        self.options.expect_nodes.is_some_and(|expected| self.enrolled.len() < expected) && Instant::now() < self.limit
    }

    fn enrol(&mut self) {
        for (node, _) in self.options.selection.gpu_nodes(&self.cluster, &self.policy) {
            if self.enrolled.insert(node.name().to_owned()) {
                let trial = Trial::new(node, self.options.settings_for(node, &self.cluster, &self.policy));
                self.running
                    .insert(node.name().to_owned(), Entry { trial, waiting: None, cancel: CancellationToken::new() });
                self.events.push_back(Event::Enrolled(node.name().to_owned()));
            }
        }
    }

    fn take_in(&mut self, update: Update) -> Result<(), ApiError> {
        let is_vital = update.kind == Node::KIND || (update.kind == Pod::KIND && self.cluster.pods.is_read());
        match &update.error {
            Some(error) if is_vital && !error.is_transient() && self.outages.is_empty() => {
                return Err(error.clone());
            }
            Some(error) if is_vital => {
                self.outages.entry(update.kind.name).or_insert_with(|| (Instant::now(), error.clone()));
            }
            _ if update.is_complete && is_vital => {
                self.outages.remove(update.kind.name);
                self.running.values_mut().for_each(|entry| entry.trial.watch_was_interrupted());
            }
            _ => {}
        }
        let node = update.node.clone();
        update.apply(&mut self.cluster);
        if let Some(node) = node {
            self.step(&node);
        }
        Ok(())
    }

    fn round_ended(&mut self, name: &str, round: Vec<(Probe, Outcome)>) {
        if let Some(entry) = self.running.get_mut(name) {
            entry.trial.probes_ended(round);
        }
        self.step(name);
        let next =
            self.running.iter().find(|(_, entry)| entry.waiting == Some(Waiting::Turn)).map(|(name, _)| name.clone());
        if let Some(next) = next {
            self.step(&next);
        }
    }

    fn pass_time(&mut self) -> Result<(), ApiError> {
        let is_late = Instant::now() >= self.limit;
        if let Some((_, error)) = self.outages.values().find(|(since, _)| is_late || since.elapsed() > OUTAGE_PATIENCE)
        {
            return Err(error.clone());
        }
        for name in self.running.keys().cloned().collect::<Vec<_>>() {
            self.step(&name);
        }
        if is_late {
            for (_, mut entry) in std::mem::take(&mut self.running) {
                entry.cancel.cancel();
                let result =
                    entry.trial.out_of_time(&self.cluster, &self.policy, Timestamp::now(), self.options.timeout);
                self.events.push_back(Event::Finished(Box::new(result)));
            }
        } else if self.awaits_nodes() {
            self.enrol();
        }
        Ok(())
    }

    fn step(&mut self, name: &str) {
        let Some(entry) = self.running.get_mut(name).filter(|_| self.outages.is_empty()) else {
            return;
        };
        let may_probe = self.rounds.len() < self.options.parallel;
        let waiting = match entry.trial.step(&self.cluster, &self.policy, Timestamp::now(), may_probe) {
            Step::Wait(waiting) => waiting,
            Step::Probe(probes) => {
                if let Some((prober, node)) = self.prober.clone().zip(self.cluster.nodes.get(name).cloned()) {
                    let (limit, cancel) = (self.limit, entry.cancel.clone());
                    self.rounds.spawn(async move {
                        (node.name().to_owned(), prober.run(&node, probes, limit, &cancel).await)
                    });
                }
                Waiting::Probes
            }
            Step::Done(result) => {
                entry.cancel.cancel();
                self.running.remove(name);
                self.events.push_back(Event::Finished(result));
                return;
            }
        };
        if entry.waiting.replace(waiting.clone()).as_ref() != Some(&waiting) {
            self.events.push_back(Event::Waiting(name.to_owned(), waiting));
        }
    }
}
