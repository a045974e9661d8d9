//! What must always be true. `docs/gate.md` has the same in plain words.
//!
//! These checks compare the stored Nodes with the truth about the machines. They use none of the product's rules.
//!
//! A kubelet changes a Node without asking anyone, so a label can be out of date for a moment. A node is therefore
//! checked after each write that gpugate made or reviewed, and whenever the controller has caught up.

use std::fmt;

use gpugate_gate::differs;
use gpugate_model::{
    claim::Claim,
    finding::{Cause, Status},
    gate::State,
    keys,
    object::{Node, Taint},
    record::Record,
};
use jiff::Timestamp;

use crate::{
    machine::{GPUS, Machine},
    world::{Cluster, summary},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Invariant {
    /// `admitted` means that every GPU passed on this boot and driver, with no later failure known.
    AdmittedIsTrue,
    /// A window that passed was watched from its start to its end.
    WindowWasWatched,
    /// `adopted` means older than enforcement, and unchanged since.
    AdoptedIsTrue,
    /// An untested GPU that comes free is tested before new work takes it.
    UntestedGpusAreKept,
    /// A node that is known to be bad never looks good.
    BadNeverLooksGood,
    /// A reported fault fails the node, and a suspicion has every GPU tested again.
    SignalsAreHeard,
    /// Only trouble of its own fails a node. A job's fault is none.
    NoFalseAlarm,
    /// Only a person lifts a person's hold, and gpugate lifts nobody else's cordon.
    PeoplesHoldsStay,
    /// The controller releases no node that a stricter `admit` is testing.
    StricterTestsFinish,
    /// The controller takes out no more than the budget allows, and `admit` no more than `--parallel`.
    BudgetHolds,
    /// A node that is due a hold gets it, as long as the budget has room.
    BudgetIsUsed,
    /// A repair touches only a failed node that is held, reboots it once and only when it is empty, and does not loop.
    RepairIsSafe,
    /// The webhook leaves the controller's writes as they are.
    WritersAgree,
    /// Whatever fails, an autoscaler buys only so many nodes.
    PurchasesAreBounded,
    /// Once faults stop, a waiting job gets a node.
    PoolCanGrow,
    /// Once faults stop, every sound node returns to service, and nothing is left behind.
    Settles,
}

#[derive(Clone, Debug)]
pub(crate) struct Violation {
    pub(crate) invariant: Invariant,
    detail: String,
}

pub(crate) type Checked = Result<(), Violation>;

impl Violation {
    pub(crate) fn new(invariant: Invariant, detail: String) -> Self {
        Self { invariant, detail }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.detail)
    }
}

pub(crate) fn require(holds: bool, invariant: Invariant, node: &Node, otherwise: &str) -> Checked {
    if holds {
        return Ok(());
    }
    Err(Violation::new(invariant, format!("{} is `{}`, although {otherwise}", node.name(), summary(node))))
}

/// Who makes a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    Controller {
        /// The policy as the controller had last seen it.
        enforces: bool,
        budget: usize,
        test_began: Option<Timestamp>,
    },
    Admit {
        run: String,
        /// When the run started, if it names the node.
        named_at: Option<Timestamp>,
        test_began: Option<Timestamp>,
        /// Whether this is a claim under `--parallel 1`.
        one_at_a_time: bool,
    },
    Hold,
    Taint,
    Force,
    Other,
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Controller { .. } => "the controller",
            Self::Admit { run, .. } => run,
            _ => "that",
        })
    }
}

/// Whether the scheduler may put a pod there.
pub(crate) fn takes_work(node: &Node) -> bool {
    !node.spec.unschedulable && !node.spec.taints.iter().any(Taint::repels)
}

pub(crate) fn is_out_of_service(node: &Node) -> bool {
    let is_last_resort = node.spec.taints.iter().any(|taint| !taint.repels());
    State::of(node) == Some(State::Held) || (State::of(node) == Some(State::Failed) && !is_last_resort)
}

pub(crate) fn has_failed_gate(node: &Node) -> bool {
    node.labels().under(keys::RESTRICTED).any(|(_, value)| value == "fail")
}

fn has_failed_cuda(node: &Node) -> bool {
    node.labels().get(&keys::gate_label("cuda")) == Some("fail")
}

impl Cluster {
    /// `author` sent `sent` in place of `old`, and the API server has stored `new`.
    pub(crate) fn check_write(&mut self, old: &Node, sent: &Node, new: &Node, author: &Author) -> Checked {
        let place = self.place(new.name());
        self.check_failures(place, old, new, author)?;
        self.check_holds(place, old, new, author)?;
        self.check_limits(place, old, new, author)?;

        let software = self.machines[place].software();
        let facts = &mut self.facts[place];
        if new.labels().has(keys::ADOPTED) && !old.labels().has(keys::ADOPTED) {
            facts.adopted_on = Some(software);
        }
        if matches!(author, Author::Admit { test_began: Some(_), .. }) && !has_failed_gate(new) {
            self.machines[place].reboots_unattended = 0;
        }
        if *author == Author::Force {
            facts.forced_on_boot = Some(software.0);
            facts.failed_on = None;
        }
        if matches!(author, Author::Controller { enforces: true, .. }) {
            require(
                !differs(sent, new),
                Invariant::WritersAgree,
                new,
                &format!("the controller wrote `{}`", summary(sent)),
            )?;
        }
        let is_reviewed = self.api.has_webhook && self.api.enforces();
        if is_reviewed || State::of(old) != State::of(new) { self.check_labels(place) } else { Ok(()) }
    }

    fn check_failures(&mut self, place: usize, old: &Node, new: &Node, author: &Author) -> Checked {
        let facts = &mut self.facts[place];
        if has_failed_gate(old) && !has_failed_gate(new) {
            let (Author::Controller { test_began, .. } | Author::Admit { test_began, .. }) = author else {
                return require(false, Invariant::BadNeverLooksGood, new, "no test has cleared its failure");
            };
            let is_newer = *test_began > facts.last_failure;
            require(is_newer, Invariant::AdmittedIsTrue, new, "the test that cleared its failure began before that")?;
        }
        let last_test = |node: &Node| Record::on(node).and_then(|record| record.test);
        if has_failed_gate(new)
            && old.metadata.annotations != new.metadata.annotations
            && let Some(test) = last_test(new)
            && test.verdict == Status::Fail
            && last_test(old).is_none_or(|earlier| earlier.at != test.at)
        {
            facts.last_failure = Some(self.now);
            if test.failures.contains(Cause::CudaFailed.as_str()) {
                facts.known_bad_on = test.boot_id;
            }
        }
        Ok(())
    }

    fn check_holds(&mut self, place: usize, old: &Node, new: &Node, author: &Author) -> Checked {
        let facts = &mut self.facts[place];
        match author {
            Author::Hold | Author::Taint => facts.held_by_hand_at = Some(self.now),
            Author::Force => facts.held_by_hand_at = None,
            // A person who names a held node means to release it.
            Author::Admit { named_at, test_began: Some(_), .. }
                if *named_at > facts.held_by_hand_at && !new.labels().has(keys::MANUAL_HOLD) =>
            {
                facts.held_by_hand_at = None;
            }
            _ => {}
        }
        let is_kept = new.labels().has(keys::MANUAL_HOLD) || new.has_quarantine_taint();
        require(facts.held_by_hand_at.is_none() || is_kept, Invariant::PeoplesHoldsStay, new, "a person holds it")?;
        let keeps_cordon = !facts.is_cordoned_by_another || new.spec.unschedulable;
        require(keeps_cordon, Invariant::PeoplesHoldsStay, new, "someone else has cordoned it")?;

        let is_released = is_out_of_service(old) && !is_out_of_service(new);
        match (author, &facts.strict_run) {
            (Author::Controller { .. }, Some((_, true))) => {
                require(!is_released, Invariant::StricterTestsFinish, new, "a stricter admit is still testing it")?;
            }
            (Author::Admit { run, .. }, Some((strict, _))) if run == strict && !is_released => {}
            (Author::Controller { .. } | Author::Other, _) if !is_released => {}
            _ => facts.strict_run = None,
        }
        Ok(())
    }

    fn check_limits(&mut self, place: usize, old: &Node, new: &Node, author: &Author) -> Checked {
        let was_serving = State::of(old).is_some() && !is_out_of_service(old);
        let is_taken_out = was_serving && is_out_of_service(new) && !new.labels().has(keys::MANUAL_HOLD);
        let facts = &mut self.facts[place];
        if !is_out_of_service(new) || !matches!(author, Author::Controller { .. } | Author::Other) {
            facts.is_taken_out_by_the_controller = false;
        }
        facts.taken_out_by.take_if(|run| Claim::on(new).is_none_or(|claim| claim.run != *run));
        match author {
            // A node that was never seen under enforcement is new, and the budget is not about those.
            Author::Controller { budget, .. }
                if is_taken_out && old.labels().has(keys::PROOF) | old.labels().has(keys::ADOPTED) =>
            {
                facts.is_taken_out_by_the_controller = true;
                let out =
                    self.machines.iter().zip(&self.facts).filter(|(_, facts)| facts.is_taken_out_by_the_controller);
                let states: Vec<_> = out.map(|(machine, _)| State::of(self.api.node(&machine.name))).collect();
                let alike = states.iter().filter(|state| **state == State::of(new)).count();
                require(
                    alike <= *budget && states.len() <= 2 * budget,
                    Invariant::BudgetHolds,
                    new,
                    "the budget is spent",
                )
            }
            Author::Admit { run, one_at_a_time: true, .. } if is_taken_out => {
                facts.taken_out_by = Some(run.clone());
                let out = self.facts.iter().filter(|facts| facts.taken_out_by.as_ref() == Some(run)).count();
                require(out == 1, Invariant::BudgetHolds, new, "this run has already taken a node out")
            }
            _ => Ok(()),
        }
    }

    /// What the labels of a node say must be true of its machine.
    fn check_labels(&mut self, place: usize) -> Checked {
        let (machine, facts) = (&self.machines[place], &mut self.facts[place]);
        let node = self.api.node(&machine.name);
        let is_known_bad = facts.known_bad_on == Some(machine.boot.to_string());
        match State::of(node) {
            Some(State::Admitted) => {
                let invariant = Invariant::AdmittedIsTrue;
                require(
                    machine.has_passed_every_gpu(),
                    invariant,
                    node,
                    "a GPU has not passed on this boot and driver",
                )?;
                require(!is_known_bad, invariant, node, "a GPU is known to be broken")?;
                facts.served_on = Some(machine.software());
            }
            Some(State::Adopted) => {
                require(!is_known_bad, Invariant::BadNeverLooksGood, node, "a GPU is known to be broken")?;
                let invariant = Invariant::AdoptedIsTrue;
                require(Some(machine.joined) < self.enforcing_since, invariant, node, "it joined under enforcement")?;
                require(facts.adopted_on == Some(machine.software()), invariant, node, "it has changed since")?;
                facts.served_on = Some(machine.software());
            }
            _ => {}
        }
        require(machine.has_had_trouble || !has_failed_gate(node), Invariant::NoFalseAlarm, node, "it is sound")?;
        if has_failed_gate(node) && facts.forced_on_boot != Some(machine.boot) {
            let is_shown = State::of(node).is_some_and(State::is_out_of_service);
            let is_avoided = !takes_work(node) || !node.spec.taints.is_empty();
            require(is_shown && is_avoided, Invariant::BadNeverLooksGood, node, "it has failed")?;
        }
        require(
            facts.held_by_hand_at.is_none() || !takes_work(node),
            Invariant::PeoplesHoldsStay,
            node,
            "a person holds it",
        )?;
        require(!is_out_of_service(node) || !takes_work(node), Invariant::BadNeverLooksGood, node, "it takes work")
    }

    /// What must be true once the controller has acted on everything.
    pub(crate) fn check_at_rest(&mut self) -> Checked {
        self.check_repairs()?;
        for place in 0..self.machines.len() {
            self.check_labels(place)?;
            let (machine, facts) = (&self.machines[place], &self.facts[place]);
            let node = self.api.node(&machine.name);
            let is_whole = State::of(node) != Some(State::Admitted) || machine.allocatable() == GPUS;
            require(is_whole, Invariant::AdmittedIsTrue, node, "the device plugin has withdrawn a GPU")?;
            if facts.forced_on_boot == Some(machine.boot) {
                continue;
            }
            self.check_signals(place)?;
            let is_recorded = facts.failed_on != Some(machine.software()) || has_failed_cuda(node);
            require(is_recorded, Invariant::BadNeverLooksGood, node, "the controller has seen it fail")?;

            let has_changed = facts.served_on.is_some_and(|software| software != machine.software());
            let is_untested = has_changed
                && State::of(node) == Some(State::Unverified)
                && !node.labels().has(keys::BUSY_UNITS)
                && node.labels().get(keys::RECHECK) != Some("fault-storm");
            let is_due_a_hold = is_untested || (has_failed_gate(node) && !is_out_of_service(node));
            require(
                !is_due_a_hold || !self.is_budget_unused(),
                Invariant::BudgetIsUsed,
                node,
                "no node is out of service",
            )?;
        }
        Ok(())
    }

    fn is_budget_unused(&self) -> bool {
        self.api.policy().spec.hold.budget.nodes > 0 && !self.api.cluster.nodes.iter().any(is_out_of_service)
    }

    /// Whether a hold is possible on a partly tested node.
    pub(crate) fn can_keep_untested_gpus(&self, place: usize) -> bool {
        let machine = &self.machines[place];
        let node = self.api.node(&machine.name);
        let is_partly_tested = node.labels().has(keys::BUSY_UNITS) && !node.labels().has(keys::FORCED);
        // An autoscaler would answer a cordon by buying another node.
        let has_a_form = !(self.setup.is_autoscaled && self.setup.holds_by_cordon);
        is_partly_tested && has_a_form && (machine.free().is_empty() || self.is_budget_unused())
    }

    /// A job has just ended on the machine, which was as `before`, and the scheduler has had its turn.
    pub(crate) fn check_untested_gpus_were_kept(&self, place: usize, before: &Machine) -> Checked {
        let machine = &self.machines[place];
        let is_kept = machine.gpus.iter().zip(&before.gpus).all(|(gpu, earlier)| {
            gpu.job.is_none() || gpu.job == earlier.job || gpu.passed_on == Some(machine.software())
        });
        require(
            is_kept,
            Invariant::UntestedGpusAreKept,
            self.api.node(&machine.name),
            "new work has taken an untested GPU",
        )
    }

    pub(crate) fn check_settled(&self) -> Checked {
        self.check_repairs_have_ended()?;
        for (machine, facts) in self.machines.iter().zip(&self.facts) {
            let node = self.api.node(&machine.name);
            let labels = node.labels();
            require(!labels.has(keys::TESTING), Invariant::Settles, node, "no run of admit is left")?;
            // A node that has failed a third time is left to a person on purpose.
            let keeps_failing = has_failed_gate(node)
                && (labels.count(keys::RECOVERIES) >= Some(2) || labels.has(keys::REPEAT_OFFENDER));
            if !machine.is_sound() || facts.held_by_hand_at.is_some() || keeps_failing {
                continue;
            }
            let is_forced = facts.forced_on_boot == Some(machine.boot) && labels.has(keys::FORCED);
            let is_trusted = is_forced || matches!(State::of(node), Some(State::Admitted | State::Adopted));
            require(is_trusted && takes_work(node), Invariant::Settles, node, "it is sound, and faults have stopped")?;
            let leftovers = [keys::KEPT, keys::RECHECK, keys::AWAITING, keys::MANUAL_HOLD];
            let is_clean = node.spec.taints.is_empty()
                && !node.metadata.annotations.has(keys::CORDONED)
                && !leftovers.iter().any(|key| labels.has(key));
            require(is_clean, Invariant::Settles, node, "nothing should be left of its hold")?;
        }
        Ok(())
    }
}
