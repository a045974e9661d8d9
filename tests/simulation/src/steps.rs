//! What each step of a history does: the kubelets, the scheduler, and the people.

use std::time::Duration;

use gpugate_gate::NodeDecider;
use gpugate_model::{
    gate::State,
    held::has_failed_taint,
    keys,
    object::{Node, Pod, Taint},
    policy::{Enforcement, GpuGatePolicy},
};
use jiff::Timestamp;
use serde_json::json;

use crate::{
    admit::Admit,
    api::Change,
    controller::Controller,
    facts::Facts,
    history::{MAX_NODES, NodeStep, ProcessFault, Step},
    invariants::{Author, Checked, takes_work},
    machine::{Machine, whole_seconds},
    world::{Cluster, World},
};

const MAX_ADMITS: usize = 3;
const GPU: &str = "nvidia.com/gpu";

impl World {
    pub(crate) fn apply(&mut self, step: Step) -> Checked {
        let is_at_rest = self.is_controller_at_rest();
        let cluster = &mut self.cluster;
        match step {
            Step::Wait { seconds } => self.wait(Duration::from_secs(seconds))?,
            Step::Join if cluster.machines.len() < MAX_NODES => cluster.join(cluster.now),
            Step::OnNode(node, step) if node < cluster.machines.len() => cluster.on_node(node, step, is_at_rest)?,
            Step::SubmitJob { gpus } => {
                let pod = cluster.new_job(gpus);
                cluster.api.commit(Change::Pod(Box::new(pod)));
            }
            Step::Admit(flags) if self.admits.len() < MAX_ADMITS => {
                self.admits_started += 1;
                self.admits.push(Admit::start(format!("admit{}", self.admits_started), flags, cluster));
            }
            Step::OnAdmit(run, fault) if run < self.admits.len() => {
                if matches!(fault, ProcessFault::Kill | ProcessFault::Pause) {
                    cluster.admit_stopped(&self.admits[run].id);
                }
                self.admits[run].process.suffer(fault, &cluster.api);
                if fault == ProcessFault::Kill {
                    self.admits.remove(run);
                }
            }
            Step::InterruptAdmit(run) if run < self.admits.len() => {
                cluster.admit_stopped(&self.admits[run].id);
                self.admits[run].interrupt();
            }
            Step::OnLeader(ProcessFault::Kill) if self.controller.is_some() => {
                cluster.forget_unstored_failures();
                self.controller = Some(Controller::start(cluster)?);
            }
            Step::OnLeader(fault) => {
                if let Some(controller) = &mut self.controller {
                    controller.process.suffer(fault, &cluster.api);
                    if fault == ProcessFault::Relist {
                        controller.sweep(cluster)?;
                    }
                }
            }
            Step::StopServer => {
                cluster.forget_unstored_failures();
                (self.controller, cluster.api.has_webhook) = (None, false);
            }
            Step::StartServer if self.controller.is_none() => {
                cluster.api.has_webhook = true;
                self.controller = Some(Controller::start(cluster)?);
            }
            Step::SetEnforcing(enforces) if enforces != cluster.api.enforces() => cluster.set_enforcing(enforces),
            Step::SetBudget(nodes) => cluster.edit_policy(|policy| policy.spec.hold.budget.nodes = nodes),
            _ => {}
        }
        Ok(())
    }
}

impl Cluster {
    pub(crate) fn join(&mut self, at: Timestamp) {
        self.register(Machine::new(self.machines.len(), at));
    }

    pub(crate) fn register(&mut self, machine: Machine) {
        self.api.create_node(machine.registration(), self.now);
        self.machines.push(machine);
        self.facts.push(Facts::default());
    }

    pub(crate) fn remove(&mut self, place: usize) {
        let machine = self.machines.remove(place);
        self.facts.remove(place);
        self.api.commit(Change::NodeRemoved(Box::new(self.api.node(&machine.name).clone())));
    }

    pub(crate) fn edit_policy(&mut self, edit: impl FnOnce(&mut GpuGatePolicy)) {
        let mut policy = self.api.policy().clone();
        edit(&mut policy);
        policy.metadata.generation += 1;
        policy.enforcement_written = policy.enforcement_written.or(policy.metadata.creation_timestamp);
        self.api.commit(Change::Policy(Box::new(policy)));
    }

    fn set_enforcing(&mut self, enforces: bool) {
        let now = whole_seconds(self.now);
        self.forget_unstored_failures();
        if enforces {
            self.enforcing_since = Some(self.now);
        }
        self.edit_policy(|policy| {
            policy.spec.enforcement = if enforces { Enforcement::Enforce } else { Enforcement::Audit };
            policy.enforcement_written = Some(now);
        });
    }

    pub(crate) fn on_node(&mut self, place: usize, step: NodeStep, is_at_rest: bool) -> Checked {
        let (machine, now) = (&mut self.machines[place], self.now);
        let name = machine.name.clone();
        machine.has_had_trouble |= matches!(
            step,
            NodeStep::Reboot { .. }
                | NodeStep::ChangeDriver
                | NodeStep::BreakGpu(_)
                | NodeStep::WithdrawGpu
                | NodeStep::Flap
        );
        match step {
            NodeStep::Reboot { mends } => {
                machine.boot += 1;
                (machine.fatal_xid_at, machine.suspect_xid_at) = (None, None);
                machine.disturbances.push(now);
                for gpu in &mut machine.gpus {
                    gpu.is_withdrawn = false;
                    gpu.is_broken &= !mends;
                }
                self.report_status(place, Some(true));
            }
            NodeStep::ChangeDriver => {
                machine.driver += 1;
                let version = machine.driver_version();
                self.edit_node(&name, &Author::Other, |node| {
                    node.metadata.labels.set("nvidia.com/cuda.driver-version.full", version);
                })?;
            }
            NodeStep::BreakGpu(gpu) => machine.gpus[gpu].is_broken = true,
            NodeStep::WithdrawGpu if !machine.gpus[0].is_withdrawn => {
                machine.gpus[0].is_withdrawn = true;
                machine.disturbances.push(now);
                self.report_status(place, None);
            }
            NodeStep::RestartDevicePlugin if machine.gpus[0].is_withdrawn => {
                machine.gpus[0].is_withdrawn = false;
                self.report_status(place, None);
            }

            NodeStep::Flap => {
                machine.disturbances.push(now);
                self.report_status(place, Some(false));
                self.report_status(place, Some(true));
            }
            NodeStep::Heartbeat => self.report_status(place, None),
            NodeStep::StartJob { gpus } => {
                let pod = self.new_job(gpus);
                self.bind(pod, place);
            }
            NodeStep::EndJob => self.end_job(place, is_at_rest)?,
            NodeStep::Cordon if !self.api.node(&name).spec.unschedulable => {
                self.edit_node(&name, &Author::Other, |node| node.spec.unschedulable = true)?;
                self.facts[place].is_cordoned_by_another = true;
            }

            NodeStep::Uncordon => {
                self.facts[place].is_cordoned_by_another = false;
                self.edit_node(&name, &Author::Other, |node| node.spec.unschedulable = false)?;
            }
            NodeStep::Hold | NodeStep::Force => {
                let node = self.api.node(&name);
                let decider = NodeDecider::of(&self.api.cluster, now).unwrap();
                let gpus = decider.gpus(node).unwrap();
                let (decision, author) = if step == NodeStep::Hold {
                    (decider.withheld(node, &gpus, "on-call", "a reason"), Author::Hold)
                } else {
                    (decider.forced(node, &gpus, "on-call", "a reason"), Author::Force)
                };
                self.write(decision.node, &author)?.unwrap();
            }
            NodeStep::Taint => self.taint(&name)?,
            NodeStep::Log(xid) => self.run_agent(place, Some(xid)),
            NodeStep::RunRebootJob { mends } => self.run_reboot_job(place, mends)?,
            NodeStep::AgentReports => self.run_agent(place, None),
            NodeStep::Alarm(is_raised) => self.set_alarm(place, is_raised),
            NodeStep::WithdrawGpu | NodeStep::RestartDevicePlugin | NodeStep::Cordon => {}
        }
        Ok(())
    }

    fn edit_node(&mut self, name: &str, author: &Author, edit: impl FnOnce(&mut Node)) -> Checked {
        let mut node = self.api.node(name).clone();
        edit(&mut node);
        self.write(node, author).map(drop)
    }

    /// The manual offers this only for a node in service.
    fn taint(&mut self, name: &str) -> Checked {
        let node = self.api.node(name);
        let is_in_service = State::of(node).is_some_and(|state| !state.is_out_of_service()) || has_failed_taint(node);
        if !is_in_service || node.spec.taints.iter().any(|taint| taint.is_quarantine() && taint.value.is_empty()) {
            return Ok(());
        }
        self.edit_node(name, &Author::Taint, |node| {
            node.spec.taints.retain(|taint| taint.key != keys::QUARANTINE_TAINT);
            node.spec.taints.push(Taint::no_schedule(keys::QUARANTINE_TAINT));
        })
    }

    /// The kubelet reports the machine as it is. `ready` is set if that condition has just changed.
    fn report_status(&mut self, place: usize, ready: Option<bool>) {
        let (machine, now) = (&self.machines[place], self.now);
        self.api.update_status(&machine.name, |node| {
            node.status.node_info.boot_id = machine.boot.to_string();
            node.status.allocatable = serde_json::from_value(json!({GPU: machine.allocatable()})).unwrap();
            if let Some(is_ready) = ready {
                node.status.conditions[0].status = if is_ready { "True" } else { "False" }.into();
                node.status.conditions[0].last_transition_time = Some(whole_seconds(now));
            }
        });
    }

    fn new_job(&mut self, gpus: u32) -> Pod {
        self.jobs_submitted += 1;
        let pod = json!({
            "metadata": {"name": format!("job-{}", self.jobs_submitted), "namespace": "team"},
            "spec": {"containers": [{"resources": {"limits": {GPU: gpus}}}]},
            "status": {"phase": "Pending"},
        });
        serde_json::from_value(pod).unwrap()
    }

    /// Puts `pod` on the node, if the node takes work and has room. Says whether it did.
    fn bind(&mut self, mut pod: Pod, place: usize) -> bool {
        let machine = &mut self.machines[place];
        let free = machine.free();
        let Some(given) = free.get(..pod.spec.request(GPU) as usize) else { return false };
        if !takes_work(self.api.node(&machine.name)) {
            return false;
        }
        for gpu in given {
            machine.gpus[*gpu].job = Some(pod.metadata.name.clone());
        }
        pod.spec.node_name = machine.name.as_str().into();
        self.tell(|| format!("    {} lands on {}", pod.metadata.name, pod.spec.node_name));
        self.api.commit(Change::Pod(Box::new(pod)));
        true
    }

    pub(crate) fn schedule(&mut self) {
        let waiting: Vec<Pod> = self.api.cluster.pods.on_node("").cloned().collect();
        for pod in waiting {
            (0..self.machines.len()).any(|place| self.bind(pod.clone(), place));
        }
    }

    pub(crate) fn cancel_waiting_jobs(&mut self) {
        let waiting: Vec<Pod> = self.api.cluster.pods.on_node("").cloned().collect();
        for pod in waiting {
            self.api.commit(Change::PodRemoved(Box::new(pod)));
        }
    }

    fn end_job(&mut self, place: usize, is_at_rest: bool) -> Checked {
        let name = self.machines[place].name.clone();
        let Some(pod) = self.api.cluster.pods.on_node(&name).next().cloned() else { return Ok(()) };
        let before = self.machines[place].clone();
        let is_protected = is_at_rest && self.can_keep_untested_gpus(place);
        for gpu in self.machines[place].gpus.iter_mut().filter(|gpu| gpu.job.as_ref() == Some(&pod.metadata.name)) {
            gpu.job = None;
        }
        self.api.commit(Change::PodRemoved(Box::new(pod)));
        self.schedule();
        if is_protected { self.check_untested_gpus_were_kept(place, &before) } else { Ok(()) }
    }
}
