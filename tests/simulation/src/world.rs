//! The cluster and the processes that act on it, taken forward one operation at a time.

use std::time::Duration;

use gpugate_model::{
    history::Histories,
    keys,
    object::{DaemonSet, Node},
    policy::GpuGatePolicy,
    repair::Repair,
};
use jiff::Timestamp;
use serde_json::json;

use crate::{
    admit::{self, Admit},
    api::{Api, Change, Refusal},
    controller::{self, Controller},
    facts::Facts,
    history::{NodeStep, ProcessFault, Progress, Setup, Step},
    invariants::{Author, Checked, Invariant, Violation},
    machine::Machine,
};

const TICK: Duration = Duration::from_secs(65);
/// Longer than a run of `admit`, a dead run's claim and the longest pause between tests together.
const TIME_TO_SETTLE: Duration = Duration::from_mins(45);
/// Processes that have not come to rest after so many operations never will.
const MAX_OPERATIONS: usize = 2000;

/// All but the processes.
pub(crate) struct Cluster {
    pub(crate) setup: Setup,
    pub(crate) now: Timestamp,
    pub(crate) api: Api,
    pub(crate) machines: Vec<Machine>,
    /// What the invariants need to remember of each machine.
    pub(crate) facts: Vec<Facts>,
    /// When enforcement was last switched on.
    pub(crate) enforcing_since: Option<Timestamp>,
    pub(crate) jobs_submitted: usize,
    /// The stored histories.
    pub(crate) histories: Histories,
    started: Timestamp,
    /// Kept only when a history is told.
    story: Option<Vec<String>>,
}

impl Cluster {
    pub(crate) fn tell(&mut self, line: impl FnOnce() -> String) {
        let seconds = self.now.as_second() - self.started.as_second();
        if let Some(story) = &mut self.story {
            story.push(format!("{:>3}:{:02}  {}", seconds / 60, seconds % 60, line()));
        }
    }

    /// Sends a write to the API server, and checks what it has stored.
    pub(crate) fn write(&mut self, mut wanted: Node, author: &Author) -> Result<Result<(), Refusal>, Violation> {
        let old = self.api.node(wanted.name()).clone();
        if wanted.spec.unschedulable != old.spec.unschedulable {
            wanted.metadata.others_manage_cordon = wanted.spec.unschedulable && *author == Author::Other;
        }
        let sent = wanted.clone();
        let outcome = self.api.update_node(wanted, self.now);
        if outcome == Err(Refusal::Conflict) {
            return Ok(outcome);
        }
        let new = self.api.node(old.name()).clone();
        if self.story.is_some() && summary(&old) != summary(&new) {
            self.tell(|| format!("    {author} leaves {} {}", new.name(), summary(&new)));
        }
        self.check_write(&old, &sent, &new, author)?;
        Ok(outcome)
    }
}

/// The state label, then each hold, then the labels that explain them.
pub(crate) fn summary(node: &Node) -> String {
    let mut parts = vec![node.labels().get(keys::STATE).unwrap_or("-").to_owned()];
    parts.extend(node.spec.taints.iter().map(|taint| taint.key.rsplit('/').next().unwrap().to_owned() + "-taint"));
    if node.spec.unschedulable {
        parts.push("cordon".to_owned());
    }
    let marks = [keys::TESTING, keys::MANUAL_HOLD, keys::FORCED, keys::AWAITING, keys::BUSY_UNITS, keys::RECHECK];
    let marks = marks.iter().filter(|key| node.labels().has(key));
    parts.extend(marks.map(|key| format!("[{}]", key.strip_prefix(keys::RESTRICTED).unwrap())));
    parts.extend(
        Repair::on(node)
            .map(|repair| format!("({})", if repair.paused.is_some() { "paused" } else { repair.step.as_str() })),
    );
    parts.join(" ")
}

enum Operation {
    Controller(controller::Operation),
    Admit(usize, admit::Operation),
}

pub(crate) struct World {
    pub(crate) cluster: Cluster,
    pub(crate) controller: Option<Controller>,
    pub(crate) admits: Vec<Admit>,
    pub(crate) admits_started: usize,
    random: u64,
}

impl World {
    /// A cluster with a policy, and no node or server yet.
    pub(crate) fn new(setup: Setup, tells_story: bool) -> Self {
        let now: Timestamp = "2026-06-01T12:00:00Z".parse().unwrap();
        let mut api = Api::default();
        api.cluster.mark_read("Pod");
        if setup.holds_by_cordon {
            let set = json!({"metadata": {"name": "disk-csi-node", "namespace": "kube-system"}});
            api.cluster.daemon_sets.put(serde_json::from_value::<DaemonSet>(set).unwrap());
        }
        if setup.is_watched {
            let pod = json!({"tolerations": [{"operator": "Exists"}]});
            let set = json!({"metadata": {"name": keys::AGENT}, "spec": {"template": {"spec": pod}}});
            api.cluster.daemon_sets.put(serde_json::from_value::<DaemonSet>(set).unwrap());
        }
        let spec = json!({
            "enforcement": if setup.enforces { "enforce" } else { "audit" },
            "autoscaler": if setup.is_autoscaled { "cluster-autoscaler" } else { "none" },
            "stability": "2m",
            "repair": {"mode": if setup.repairs { "full" } else { "off" }, "evictAfter": "1m", "timeout": "5m"},
            "retest": {"every": if setup.retests { "3m" } else { "0s" }},
            "hold": {"budget": {"nodes": 1, "percent": 0}},
        });
        let policy = json!({"metadata": {"name": "default", "generation": 1, "creationTimestamp": now}, "spec": spec});
        api.commit(Change::Policy(Box::new(serde_json::from_value::<GpuGatePolicy>(policy).unwrap())));
        let cluster = Cluster {
            setup,
            now,
            api,
            machines: Vec::new(),
            facts: Vec::new(),
            enforcing_since: setup.enforces.then_some(now),
            jobs_submitted: 0,
            histories: Histories::default(),
            started: now,
            story: tells_story.then(Vec::new),
        };
        Self { cluster, controller: None, admits: Vec::new(), admits_started: 0, random: setup.interleaving | 1 }
    }

    pub(crate) fn story(&self) -> String {
        self.cluster.story.iter().flatten().map(String::as_str).collect::<Vec<_>>().join("\n")
    }

    /// Plays `steps`, then ends every fault, and waits for the cluster to settle.
    pub(crate) fn play(&mut self, steps: &[(Step, Progress)]) -> Checked {
        self.install()?;
        for (step, progress) in steps {
            self.take(*step, *progress)?;
        }
        self.settle()
    }

    /// Brings the cluster to the point at which its history begins.
    pub(crate) fn install(&mut self) -> Checked {
        let setup = self.cluster.setup;
        self.cluster.tell(|| format!("{setup:?}"));
        for _ in 0..setup.old_nodes {
            self.cluster.join(self.cluster.now - Duration::from_hours(24));
        }
        self.cluster.now += Duration::from_secs(5);
        self.take(Step::StartServer, Progress::ToRest)?;
        if setup.new_nodes > 0 {
            (0..setup.new_nodes).try_for_each(|_| self.take(Step::Join, Progress::ToRest))?;
            self.take(Step::Wait { seconds: 130 }, Progress::ToRest)?;
        }
        (0..setup.jobs).try_for_each(|_| self.take(Step::SubmitJob { gpus: 1 }, Progress::ToRest))
    }

    pub(crate) fn take(&mut self, step: Step, progress: Progress) -> Checked {
        // The API server's times are in whole seconds, and the order of two steps should show in them.
        self.cluster.now += Duration::from_secs(1);
        self.cluster.tell(|| match progress {
            Progress::ToRest => format!("{step:?}"),
            Progress::Operations(count) => format!("{step:?}, and only {count} operations before the next step"),
        });
        self.apply(step)?;
        match progress {
            Progress::ToRest => self.come_to_rest(),
            Progress::Operations(count) => (0..count).try_for_each(|_| self.operate().map(drop)),
        }
    }

    pub(crate) fn wait(&mut self, time: Duration) -> Checked {
        let end = self.cluster.now + time;
        while self.cluster.now < end {
            self.come_to_rest()?;
            self.cluster.now = end.min(self.cluster.now + TICK);
            if let Some(controller) = &mut self.controller {
                controller.tick(&mut self.cluster)?;
            }
            self.admits.iter_mut().try_for_each(|admit| admit.tick(&mut self.cluster))?;
        }
        Ok(())
    }

    pub(crate) fn come_to_rest(&mut self) -> Checked {
        for _ in 0..MAX_OPERATIONS {
            if !self.operate()? {
                self.cluster.strict_admits_have_acted();
                return if self.is_controller_at_rest() { self.cluster.check_at_rest() } else { Ok(()) };
            }
        }
        Err(Violation::new(Invariant::Settles, "the processes never come to rest".to_owned()))
    }

    /// Whether the server enforces, and has acted on everything.
    pub(crate) fn is_controller_at_rest(&self) -> bool {
        self.cluster.api.enforces()
            && self.controller.as_ref().is_some_and(|controller| controller.is_at_rest(&self.cluster))
    }

    /// Performs one of the operations that are ready, if there is one. The scheduler is always quicker.
    fn operate(&mut self) -> Result<bool, Violation> {
        self.cluster.schedule();
        self.admits.retain(|admit| !admit.is_over());
        let cluster = &self.cluster;
        let mut ready: Vec<Operation> = self
            .controller
            .iter()
            .flat_map(|controller| controller.operations(cluster))
            .map(Operation::Controller)
            .collect();
        for (place, admit) in self.admits.iter().enumerate() {
            ready.extend(admit.operations(cluster).map(|operation| Operation::Admit(place, operation)));
        }
        if ready.is_empty() {
            return Ok(false);
        }
        self.cluster.now += Duration::from_micros(100);
        match ready.swap_remove(self.choose(ready.len())) {
            Operation::Controller(operation) => {
                self.controller.as_mut().unwrap().perform(operation, &mut self.cluster)?;
            }
            Operation::Admit(place, operation) => self.admits[place].perform(operation, &mut self.cluster)?,
        }
        Ok(true)
    }

    /// A number below `count`, by xorshift.
    fn choose(&mut self, count: usize) -> usize {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        usize::try_from(self.random % count as u64).unwrap()
    }

    /// Ends every fault, but for broken GPUs. From then on nobody helps.
    pub(crate) fn settle(&mut self) -> Checked {
        self.cluster.now += Duration::from_secs(1);
        self.cluster.tell(|| "Faults stop".to_owned());
        self.cluster.cancel_waiting_jobs();
        let mut steps = vec![Step::SetEnforcing(true), Step::StartServer, Step::OnLeader(ProcessFault::Resume)];
        steps.extend((0..self.admits.len()).map(|run| Step::OnAdmit(run, ProcessFault::Resume)));
        for node in 0..self.cluster.machines.len() {
            steps.extend(
                [
                    NodeStep::RestartDevicePlugin,
                    NodeStep::EndJob,
                    NodeStep::EndJob,
                    NodeStep::AgentReports,
                    NodeStep::Alarm(false),
                ]
                .map(|step| Step::OnNode(node, step)),
            );
            if self.cluster.facts[node].is_cordoned_by_another {
                steps.push(Step::OnNode(node, NodeStep::Uncordon));
            }
        }
        steps.into_iter().try_for_each(|step| self.apply(step))?;
        let end = self.cluster.now + TIME_TO_SETTLE;
        loop {
            self.come_to_rest()?;
            for node in 0..self.cluster.machines.len() {
                self.cluster.run_reboot_job(node, true)?;
                self.cluster.run_agent_after_reboot(node);
            }
            self.come_to_rest()?;
            match self.cluster.check_settled() {
                Ok(()) if self.admits.is_empty() => return Ok(()),
                Ok(()) if self.cluster.now >= end => {
                    return Err(Violation::new(Invariant::Settles, "a run of admit never ends".to_owned()));
                }
                Err(violation) if self.cluster.now >= end => return Err(violation),
                _ => self.wait(TICK)?,
            }
        }
    }
}
