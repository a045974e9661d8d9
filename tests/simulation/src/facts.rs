//! What has happened to each machine, noted as it happens for the invariants to be checked against.

use std::time::Duration;

use gpugate_model::{
    finding::{Cause, Status},
    gate::Gate,
};
use jiff::Timestamp;

use crate::{
    invariants::{Checked, Invariant, is_out_of_service, require},
    machine::Software,
    process::Ended,
    world::Cluster,
};

/// What has happened to one machine, as far as the invariants care.
#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    pub(crate) is_cordoned_by_another: bool,
    pub(crate) held_by_hand_at: Option<Timestamp>,
    pub(crate) forced_on_boot: Option<u32>,
    pub(crate) adopted_on: Option<Software>,
    /// The boot ID with which a broken GPU has been recorded. Only a reboot mends one.
    pub(crate) known_bad_on: Option<String>,
    pub(crate) last_failure: Option<Timestamp>,
    /// The controller has seen CUDA fail with this software, and should record that.
    pub(crate) failed_on: Option<Software>,
    /// What it ran when it was last admitted or adopted.
    pub(crate) served_on: Option<Software>,
    pub(crate) is_taken_out_by_the_controller: bool,
    /// The run of `admit` that has taken it out of service.
    pub(crate) taken_out_by: Option<String>,
    /// The strict run that is testing it, and whether that run has had time to make its first writes.
    pub(crate) strict_run: Option<(String, bool)>,
}

impl Cluster {
    pub(crate) fn is_held_by_hand(&self, name: &str) -> bool {
        self.facts[self.place(name)].held_by_hand_at.is_some()
    }

    pub(crate) fn place(&self, name: &str) -> usize {
        self.machines.iter().position(|machine| machine.name == name).unwrap()
    }

    pub(crate) fn test_ended(&mut self, ended: &Ended, tester: &str) -> Checked {
        let Ended { result, window, .. } = ended;
        // An autoscaler may have removed it.
        let Some(place) = self.machines.iter().position(|machine| machine.name == result.name) else { return Ok(()) };
        self.tell(|| {
            let causes: Vec<&str> = result.observations.iter().map(|seen| seen.cause.as_str()).collect();
            format!("    {tester} has tested {}: {} {}", result.name, result.verdict(), causes.join(" "))
        });
        let (machine, facts) = (&self.machines[place], &mut self.facts[place]);
        facts.strict_run.take_if(|(run, _)| run == tester);
        let is_current = result.identity.boot_id == Some(machine.boot.to_string())
            && result.identity.driver_version == Some(machine.driver_version());
        let has_failed_cuda = result.observations.iter().any(|seen| seen.cause == Cause::CudaFailed);
        if tester == "the controller" && is_current && has_failed_cuda && self.api.enforces() {
            facts.failed_on = Some(machine.software());
        }
        if result.gates.get(&Gate::Stable) != Some(&Status::Pass) {
            return Ok(());
        }
        // The result counts whole seconds, so the window's ends are known only to within one.
        let opened = self.now - Duration::from_secs(result.stable_seconds.unwrap_or(0));
        let inside = opened..opened + *window - Duration::from_secs(1);
        let was_disturbed = machine.disturbances.iter().any(|at| inside.contains(at));
        let node = self.api.node(&result.name);
        require(!was_disturbed, Invariant::WindowWasWatched, node, "its window passed with a disturbance in it")
    }

    /// A controller that dies, or stops enforcing, drops the results that it has not stored.
    pub(crate) fn forget_unstored_failures(&mut self) {
        self.facts.iter_mut().for_each(|facts| facts.failed_on = None);
    }

    pub(crate) fn strict_admit_began<'a>(&mut self, run: &str, nodes: impl Iterator<Item = &'a String>) {
        for name in nodes {
            let place = self.place(name);
            if is_out_of_service(self.api.node(name)) {
                self.facts[place].strict_run = Some((run.to_owned(), false));
            }
        }
    }

    pub(crate) fn strict_admits_have_acted(&mut self) {
        for (_, has_acted) in self.facts.iter_mut().filter_map(|facts| facts.strict_run.as_mut()) {
            *has_acted = true;
        }
    }

    pub(crate) fn admit_stopped(&mut self, stopped: &str) {
        for facts in &mut self.facts {
            facts.strict_run.take_if(|(run, _)| run == stopped);
        }
    }
}
