//! Brings each node in line with the decision, and stores the results of its tests.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use gpugate_engine::{ApiError, Event, Prober, Round, Tester, Trials, Update};
use gpugate_model::{
    finding::Status,
    gate::{Gatekeeper, Recheck, State, merge_patch},
    gpus::Gpus,
    keys,
    ledger::{Ledger, Withdrawal},
    object::{DaemonSet, Deployment, Node, Object, Pod},
    policy::{GpuGatePolicy, ProbeSpec},
    report::NodeResult,
    snapshot::Snapshot,
    text::elapsed,
};
use jiff::Timestamp;
use serde_json::json;
use tokio::{
    task::JoinSet,
    time::{Instant, Interval, MissedTickBehavior},
};

use super::{
    Controller,
    announce::{self, Announcer, Notice},
    memory::Memory,
    status,
    tester::{self, DriverStreaks},
};

const WRITES_AT_ONCE: usize = 16;
/// Every node is looked at this often, for what depends only on the time.
const SWEEP: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);
/// Who tested, in a node's record.
const SIGNATURE: &str = "gpugate-controller";

/// Why the leader has something to do.
pub(super) enum Wake {
    Tick,
    Round(Round),
    /// A write to this node, and the test's result that it was to store, if it has failed.
    Written(String, Result<(), (ApiError, Option<Box<NodeResult>>)>),
    Prober(Box<Result<Prober, ApiError>>),
    StatusWritten(Result<(), ApiError>),
}

/// Work over the whole fleet. It is asked for often, and never takes more than a tenth of the time.
#[derive(Debug)]
struct Chore {
    is_wanted: bool,
    not_before: Instant,
}

impl Chore {
    fn wanted() -> Self {
        Self { is_wanted: true, not_before: Instant::now() }
    }

    fn is_due(&self) -> bool {
        self.is_wanted && Instant::now() >= self.not_before
    }

    fn done(started: Instant, pause: Duration) -> Self {
        Self { is_wanted: false, not_before: Instant::now() + pause.max(started.elapsed() * 9) }
    }
}

pub(super) struct Leader {
    controller: Controller,
    announcer: Announcer,
    trials: Trials,
    ledger: Ledger,
    streaks: DriverStreaks,
    memories: BTreeMap<String, Memory>,
    tasks: JoinSet<Wake>,
    /// Nodes that wait for their turn to be written.
    backlog: BTreeSet<String>,
    tick: Interval,
    sweep: Chore,
    last_sweep: Instant,
    status: Chore,
    /// When a prober may next be made; `None` while one is being made.
    next_prober: Option<Instant>,
    /// The policy's UID and generation at the last sweep.
    policy_seen: (String, u64),
}

impl Leader {
    pub(super) fn new(controller: &Controller, cluster: &Snapshot) -> Self {
        let mut tick = tokio::time::interval(Trials::TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut leader = Self {
            controller: controller.clone(),
            announcer: Announcer::new(controller.api.clone()),
            trials: Trials::new(0, None),
            ledger: Ledger::default(),
            streaks: DriverStreaks::default(),
            memories: BTreeMap::new(),
            tasks: JoinSet::new(),
            backlog: BTreeSet::new(),
            tick,
            sweep: Chore::wanted(),
            last_sweep: Instant::now(),
            status: Chore::wanted(),
            next_prober: Some(Instant::now()),
            policy_seen: Default::default(),
        };
        // The budget must know the whole fleet before the first node is weighed against it.
        let Some(keeper) = Gatekeeper::of(cluster, Timestamp::now()) else { return leader };
        for (node, gpus) in gpu_nodes(&keeper) {
            leader.ledger.enter(node, keeper.policy());
            leader.memories.insert(node.name().to_owned(), Memory::of(node));
            if State::of(node) == Some(State::Failed) {
                leader.streaks.note(node, &gpus, Status::Fail);
            }
        }
        leader
    }

    /// Stops all probes, and removes their pods.
    pub(super) async fn resign(self) {
        drop(self.tasks);
        self.trials.close().await;
    }

    /// Waits for something to do, other than news. It is safe to cancel.
    pub(super) async fn next(&mut self) -> Wake {
        tokio::select! {
            Some(Ok(wake)) = self.tasks.join_next() => wake,
            round = self.trials.next_round() => Wake::Round(round),
            _ = self.tick.tick() => Wake::Tick,
        }
    }

    /// Takes note of `update` before it is applied. Returns the node to reconcile afterwards.
    pub(super) fn hear(&mut self, update: &Update, cluster: &Snapshot) -> Option<String> {
        self.trials.note(update, cluster);
        let concerns_all = [GpuGatePolicy::KIND, DaemonSet::KIND, Deployment::KIND].contains(&update.kind);
        self.sweep.is_wanted |= concerns_all || (update.is_complete && [Node::KIND, Pod::KIND].contains(&update.kind));
        update.node.clone()
    }

    pub(super) fn wake(&mut self, wake: Wake, cluster: &Snapshot) {
        let Some((keeper, policy)) = Gatekeeper::of(cluster, Timestamp::now()).zip(cluster.policy()) else { return };
        match wake {
            Wake::Tick => self.pass_time(&keeper, policy),
            Wake::Round(round) => self.trials.round_ended(round, cluster, keeper.policy()),
            Wake::Written(name, written) => self.written(name, written),
            Wake::Prober(made) => {
                self.next_prober = Some(Instant::now() + if made.is_ok() { 5 * RETRY } else { RETRY });
                match *made {
                    Ok(prober) => self.trials.prober = Some(Arc::new(prober)),
                    Err(error) => tracing::warn!(%error, "cannot prepare to run probes"),
                }
            }
            Wake::StatusWritten(Ok(())) => {}
            Wake::StatusWritten(Err(error)) => {
                self.status.is_wanted = true;
                tracing::debug!(%error, "cannot write the policy's status");
            }
        }
        self.take_results(&keeper);
        while let Some(name) = (self.tasks.len() < WRITES_AT_ONCE).then(|| self.backlog.pop_first()).flatten() {
            self.reconcile(&name, cluster);
        }
    }

    fn pass_time(&mut self, keeper: &Gatekeeper, policy: &GpuGatePolicy) {
        let (cluster, started) = (keeper.cluster(), Instant::now());
        let version = (policy.metadata.uid.clone(), policy.metadata.generation);
        if std::mem::replace(&mut self.policy_seen, version) != self.policy_seen {
            // The edit may have fixed what kept tests from running, or moved nodes between pools.
            for (node, _) in gpu_nodes(keeper) {
                self.ledger.enter(node, keeper.policy());
            }
            self.memories.values_mut().for_each(|memory| memory.setback = None);
            self.next_prober = self.next_prober.map(|_| started);
            self.sweep = Chore::wanted();
        }
        self.trials.parallel = keeper.policy().auto_admit.concurrency.max(1);
        self.keep_prober(keeper);
        self.trials.step_all(cluster, keeper.policy());

        let is_sweep = self.sweep.is_due() || self.last_sweep.elapsed() > SWEEP;
        let due = self.memories.iter().filter(|(_, memory)| is_sweep || memory.revisit.is_some_and(|at| at <= started));
        let mut names: BTreeSet<String> = due.map(|(name, _)| name.clone()).collect();
        names.extend(cluster.nodes.iter().filter(|_| is_sweep).map(|node| node.name().to_owned()));
        for name in names {
            self.reconcile(&name, cluster);
        }
        if is_sweep {
            (self.sweep, self.last_sweep, self.status.is_wanted) = (Chore::done(started, Trials::TICK), started, true);
        }
        if self.status.is_due() {
            self.report(keeper, policy);
        }
    }

    /// Makes a prober when there is none, the policy asks for another, or the last one found its way barred.
    fn keep_prober(&mut self, keeper: &Gatekeeper) {
        let fallback = ProbeSpec { namespace: Some(self.controller.namespace.clone()), ..ProbeSpec::default() };
        let settings = keeper.policy().probes.or(&fallback);
        let is_first = self.trials.prober.is_none();
        let serves =
            self.trials.prober.as_ref().is_some_and(|prober| prober.can_run() && *prober.settings() == settings);
        if serves || self.next_prober.is_none_or(|at| Instant::now() < at) {
            return;
        }
        let Some((sample, _)) = gpu_nodes(keeper).next() else { return };
        let (api, sample) = (self.controller.api.clone(), sample.clone());
        self.next_prober = None;
        self.tasks.spawn(async move {
            let made = Prober::new(&api, Tester::Controller, settings, &sample).await;
            if let Some(prober) = made.as_ref().ok().filter(|prober| is_first && prober.can_run()) {
                // If this fails, they expire.
                let _ = Prober::remove_leftovers(&api, Tester::Controller, prober.namespace()).await;
            }
            Wake::Prober(Box::new(made))
        });
    }

    fn report(&mut self, keeper: &Gatekeeper, policy: &GpuGatePolicy) {
        let (started, now) = (Instant::now(), Timestamp::now());
        let nodes: Vec<_> = gpu_nodes(keeper).collect();
        let still_fails = |name: &str, version: &str| {
            nodes.iter().any(|(node, gpus)| {
                node.name() == name && Recheck::of(node).is_some() && gpus.driver_version.as_deref() == Some(version)
            })
        };
        let wanted = status::of(keeper, policy, &nodes, self.streaks.suspect(still_fails));
        let waiting = nodes
            .iter()
            .filter(|(node, _)| State::of(node) == Some(State::Held) && !node.labels().has(keys::MANUAL_HOLD));
        let earliest = waiting.filter_map(|(node, _)| self.memories.get(node.name())?.out_since).min();
        self.controller.metrics.set_fleet(
            &wanted,
            earliest.map(|since| elapsed(since, now)).unwrap_or_default(),
            &status::failed_nodes(&nodes),
        );
        if wanted != policy.status {
            let (api, patch) = (
                self.controller.api.clone(),
                json!({"metadata": {"resourceVersion": policy.metadata.resource_version}, "status": wanted}),
            );
            self.tasks.spawn(async move {
                Wake::StatusWritten(
                    api.collection(GpuGatePolicy::KIND, None).patch_status(GpuGatePolicy::NAME, &patch, false).await,
                )
            });
        }
        self.status = Chore::done(started, Duration::from_secs(1));
    }

    /// Looks at one node, after it or something on it has changed.
    pub(super) fn reconcile(&mut self, name: &str, cluster: &Snapshot) {
        let Some(keeper) = Gatekeeper::of(cluster, Timestamp::now()) else { return };
        self.trials.step(name, cluster, keeper.policy());
        if let Some((node, gpus)) = cluster.nodes.get(name).and_then(|node| Some((node, keeper.gpus(node)?))) {
            let mut memory = self.memories.remove(name).unwrap_or_else(|| self.meet(&keeper, node, &gpus));
            // While nodes are not being seen, what the cache says may be long out of date.
            if memory.overwriting.as_ref() != Some(&node.metadata.resource_version) && self.trials.outage().is_none() {
                (memory.overwriting, memory.revisit) = (None, None);
                self.converge(&keeper, node, &gpus, &mut memory);
            }
            self.memories.insert(name.to_owned(), memory);
        } else {
            self.status.is_wanted |= self.memories.remove(name).is_some();
            self.ledger.strike(name);
            self.trials.abandon(name);
        }
        self.take_results(&keeper);
    }

    fn meet(&mut self, keeper: &Gatekeeper, node: &Node, gpus: &Gpus) -> Memory {
        self.status.is_wanted = true;
        if keeper.cluster().policy().is_some_and(|policy| status::would_hold(keeper, policy, node, gpus)) {
            self.announcer.say(node, Notice::would_hold());
        }
        Memory::blank()
    }

    fn converge(&mut self, keeper: &Gatekeeper, node: &Node, gpus: &Gpus, memory: &mut Memory) {
        self.ledger.enter(node, keeper.policy());
        self.announce(keeper, node, gpus, memory);
        let due = keeper.due_for_test(node, gpus);
        // A person may have stepped in since the test began, or the node may have changed.
        let tested = memory
            .result
            .as_ref()
            .filter(|_| due.is_some())
            .and_then(|result| self.with_result(keeper, node, gpus, result));
        memory.result.take_if(|_| tested.is_none());
        let wanted = tested.unwrap_or_else(|| {
            let within_budget =
                keeper.voided_by(node, gpus).is_some() && self.ledger.allows(Withdrawal::Held, node, keeper.policy());
            keeper.supervise(node, gpus, within_budget).node
        });

        let repair = announce::repair_patch(keeper, node, gpus);
        if merge_patch(node, &wanted).is_some() || repair.is_some() {
            return self.write(keeper, node, wanted, repair, memory);
        }
        match due {
            None => self.trials.abandon(node.name()),
            Some(_) if self.trials.contains(node.name()) => {}
            Some(due) => {
                if let Some(settings) = tester::settings(keeper, node, gpus, due, memory) {
                    self.trials.begin(node, settings);
                    self.trials.step(node.name(), keeper.cluster(), keeper.policy());
                }
            }
        }
    }

    /// `node` with `result` stored; `None` if it is about another boot, or the pool can spare no more nodes.
    fn with_result(&self, keeper: &Gatekeeper, node: &Node, gpus: &Gpus, result: &NodeResult) -> Option<Node> {
        let decision = keeper.with_unattended_result(node, gpus, result, SIGNATURE).ok()?;
        let withdraws = result.verdict() == Status::Fail && keeper.is_in_service(node);
        if withdraws && !self.ledger.allows(Withdrawal::Failed, node, keeper.policy()) {
            self.announcer.say(node, Notice::of_setback(result, true));
            return None;
        }
        Some(decision.node)
    }

    fn announce(&mut self, keeper: &Gatekeeper, node: &Node, gpus: &Gpus, memory: &mut Memory) {
        let Some(state) = State::of(node).filter(|state| memory.state.replace(*state) != Some(*state)) else { return };
        let now = Timestamp::now();
        let out_since = memory.out_since.take();
        memory.out_since = matches!(state, State::Held | State::Failed).then(|| out_since.unwrap_or(now));
        let ended_hold = out_since.filter(|_| memory.out_since.is_none()).map(|since| elapsed(since, now));
        self.controller.metrics.count_transition(state.as_str(), ended_hold);
        self.announcer.say(node, Notice::of_state(keeper, node, gpus, state));
        self.status.is_wanted = true;
    }

    fn write(
        &mut self,
        keeper: &Gatekeeper,
        node: &Node,
        wanted: Node,
        repair: Option<serde_json::Value>,
        memory: &mut Memory,
    ) {
        if self.tasks.len() >= WRITES_AT_ONCE {
            self.backlog.insert(node.name().to_owned());
            return;
        }
        // Counted at once, so that the next node is weighed against it.
        self.ledger.enter(&wanted, keeper.policy());
        memory.overwriting = Some(node.metadata.resource_version.clone());
        let (api, node, result) = (self.controller.api.clone(), node.clone(), memory.result.take());
        self.tasks.spawn(async move {
            let written = match repair.filter(|_| merge_patch(&node, &wanted).is_none()) {
                Some(patch) => api.collection(Node::KIND, None).patch_status(node.name(), &patch, true).await,
                None => api.store_node(&node, &wanted).await.map(drop),
            };
            Wake::Written(node.name().to_owned(), written.map_err(|error| (error, result)))
        });
    }

    fn written(&mut self, name: String, written: Result<(), (ApiError, Option<Box<NodeResult>>)>) {
        let Some(((error, result), memory)) = written.err().zip(self.memories.get_mut(&name)) else { return };
        memory.result = memory.result.take().or(result);
        if matches!(error.code(), Some(404 | 409)) {
            // A newer version has arrived, or is on its way.
            self.backlog.insert(name);
        } else {
            tracing::warn!(node = name, %error, "cannot write");
            (memory.overwriting, memory.revisit) = (None, Some(Instant::now() + RETRY));
        }
    }

    fn take_results(&mut self, keeper: &Gatekeeper) {
        while let Some(event) = self.trials.next_event() {
            let Event::Finished(result) = event else { continue };
            let node = keeper.cluster().nodes.get(&result.name).and_then(|node| Some((node, keeper.gpus(node)?)));
            let Some(((node, gpus), memory)) = node.zip(self.memories.get_mut(&result.name)) else { continue };
            let verdict = result.verdict();
            self.controller.metrics.count_test(verdict);
            memory.set_back(&result.identity, gpus.used(node.name(), keeper.cluster()));
            memory.setback.take_if(|_| verdict <= Status::Warn);
            let is_stored = tester::is_worth_storing(&result, node, memory);
            if verdict == Status::Incomplete || !is_stored {
                self.announcer.say(node, Notice::of_setback(&result, false));
            } else {
                self.streaks.note(node, &gpus, verdict);
                self.status.is_wanted = true;
            }
            self.backlog.insert(result.name.clone());
            memory.result = is_stored.then_some(result);
        }
    }
}

fn gpu_nodes<'a>(keeper: &Gatekeeper<'a>) -> impl Iterator<Item = (&'a Node, Gpus)> {
    keeper.cluster().nodes.iter().filter_map(|node| Some((node, keeper.gpus(node)?)))
}
