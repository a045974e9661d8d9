//! Weighs the evidence on a job. It accuses a node only where nothing else explains what was seen.

use std::{collections::BTreeSet, time::Duration};

use gpugate_model::{
    cause::Blame,
    finding::{Cause, Observation, Role, Status},
    hostlist,
    object::Pod,
    remedy::{Remedy, Test},
    report::{Culprit, JobVerdict},
    text::{count, elapsed},
};

use super::{
    Job,
    failure::Failure,
    log,
    nodes::NodeFault,
    roster::{Roster, gpus_of},
    witnesses::{self, Suspects},
};
use crate::{Case, observation::seen_in};

/// Failures this close together are in no sure order: clocks differ, and logs are buffered.
const SIMULTANEOUS: Duration = Duration::from_secs(5);

pub(super) struct Evidence<'a> {
    pub(super) job: &'a Job,
    pub(super) case: &'a Case,
    pub(super) roster: &'a Roster<'a>,
    /// The earliest first.
    pub(super) failures: &'a [Failure<'a>],
    pub(super) faults: &'a [NodeFault<'a>],
}

/// A verdict before it is put into a report's form.
struct Ruling<'a> {
    culprit: Culprit,
    nodes: Vec<&'a str>,
    /// The verdict's reason, to follow its subject.
    reason: String,
    seen: Observation,
}

fn is_long_after(earlier: &Failure, later: &Failure) -> bool {
    earlier.at.zip(later.at).is_some_and(|(earlier, later)| elapsed(earlier, later) > SIMULTANEOUS)
}

/// The observation of `failure`, with its pod before each line.
fn observation_of(failure: &Failure) -> Observation {
    seen_in(&format!("pod {}", failure.pod.metadata.name), failure.seen.clone())
}

impl<'a> Evidence<'a> {
    /// The verdict and its finding. `obstacle` is what keeps one of the pods from starting.
    pub(super) fn weigh(&self, obstacle: Option<Observation>) -> (JobVerdict, Option<Observation>) {
        let first = self.first_own_failure();
        let suspects = if first.is_some() { None } else { witnesses::suspects(self.failures, self.roster) };
        let ruling = match (first, obstacle) {
            (_, Some(obstacle)) => Some(Self::never_started(obstacle)),
            (Some(first), None) => Some(self.by_first_failure(first)),
            (None, None) => self.by_witnesses(suspects.as_ref()),
        };
        let suspect = suspects.as_ref().filter(|suspects| suspects.pods.len() == 1).map(|suspects| suspects.pods[0]);
        // The first rank to fail may only have been the first to meet another node's fault.
        let is_concerned = |pod: &&Pod| {
            ruling.as_ref().is_some_and(|it| it.culprit == Culprit::Job || it.nodes == [&pod.spec.node_name])
        };
        let own = first.filter(|first| is_concerned(&first.pod));
        let waits =
            if self.case.focus.pods.iter().any(Pod::awaits_node) { ", but not every pod has a node" } else { "" };
        let mut verdict = JobVerdict {
            name: self.job.to_string(),
            namespace: self.job.namespace.clone(),
            pods: self.case.focus.pods.len(),
            verdict: Culprit::None,
            summary: format!("no rank has failed{waits}"),
            nodes: Vec::new(),
            gpu: None,
            pod: first.map(|first| first.pod).or(suspect).filter(is_concerned).map(|pod| pod.metadata.name.clone()),
            rank: own.and_then(|first| log::rank_of(first.line())),
            failed_at: first.or(self.failures.first()).and_then(|first| first.at),
        };
        let Some(Ruling { culprit, nodes, reason, mut seen }) = ruling else { return (verdict, None) };
        if culprit != Culprit::Job && nodes.len() == 1 {
            verdict.gpu = gpu_in(&seen).or_else(|| own.and_then(device_of));
        }
        let gpu = verdict.gpu.as_ref().map(|gpu| format!(", GPU {gpu}")).unwrap_or_default();
        verdict.summary = match (culprit, &nodes[..]) {
            (Culprit::Job, _) => format!("the job itself: {reason}"),
            (Culprit::Node, [node]) => format!("node {node}{gpu}: {reason}"),
            (_, []) => format!("unknown: {reason}"),
            _ => format!("unknown; look at {}{gpu} first: {reason}", hostlist::abridge(&nodes, 4)),
        };
        seen.evidence.extend(self.others_waited(first));
        (JobVerdict { verdict: culprit, nodes: nodes.into_iter().map(str::to_owned).collect(), ..verdict }, Some(seen))
    }

    /// Whether a rank had `failure` by itself, as opposed to waiting for another or failing to reach it.
    fn is_own(&self, failure: &Failure) -> bool {
        failure.seen.role < Role::Victim && !witnesses::is_on_path(failure, self.roster)
    }

    /// The first failure that a rank had by itself. Of simultaneous ones, it is the most telling.
    fn first_own_failure(&self) -> Option<&'a Failure<'a>> {
        let is_own = |failure: &Failure| self.is_own(failure);
        let first_witness = self.failures.iter().find(|failure| !is_own(failure));
        // Once ranks give up waiting, they and their launcher bring the rest down in all sorts of ways.
        let is_no_consequence = |failure: &&Failure| {
            let is_machines = failure.seen.role == Role::Cause && failure.seen.blame() != Blame::Workload;
            first_witness.is_none_or(|witness| is_machines || !is_long_after(witness, failure))
                && (!failure.is_only_stopped || self.is_before_all_others(failure))
        };
        let own = || self.failures.iter().filter(|failure| is_own(failure)).filter(is_no_consequence);
        let earliest = own().next()?;
        let simultaneous = own().take_while(|failure| !is_long_after(earliest, failure));
        simultaneous.min_by_key(|failure| (failure.seen.role, failure.is_only_stopped, failure.seen.blame()))
    }

    /// Whether no rank had failed, other than by being stopped, before `stopped` was.
    fn is_before_all_others(&self, stopped: &Failure) -> bool {
        let first_other = self.failures.iter().find(|failure| !failure.is_only_stopped);
        first_other.is_none_or(|other| stopped.at.zip(other.at).is_some_and(|(stopped, other)| stopped <= other))
    }

    fn never_started(seen: Observation) -> Ruling<'a> {
        let is_own = seen.blame() == Blame::Workload || seen.cause == Cause::ImagePull;
        let culprit = if is_own && seen.cause != Cause::GpusBusy { Culprit::Job } else { Culprit::Unknown };
        Ruling {
            culprit,
            nodes: Vec::new(),
            reason: format!("not all of its pods have started: {}", seen.message),
            seen,
        }
    }

    fn machine_faults(&self) -> impl Iterator<Item = &'a NodeFault<'a>> {
        self.faults.iter().filter(|fault| fault.seen.blame() != Blame::Workload)
    }

    /// The one node that had a fault at the time.
    fn only_faulty_node(&self) -> Option<&'a NodeFault<'a>> {
        let mut faults = self.machine_faults().filter(|fault| !fault.is_later);
        let first = faults.next()?;
        faults.all(|other| other.node == first.node).then_some(first)
    }

    fn convict(fault: &'a NodeFault, failure: Option<&Failure>) -> Ruling<'a> {
        let mut seen = fault.seen.clone();
        if let Some(failure) = failure.filter(|failure| !seen.evidence.iter().any(|line| line.contains(failure.line())))
        {
            seen.evidence.extend(observation_of(failure).evidence.into_iter().take(1));
        }
        Ruling { culprit: Culprit::Node, nodes: vec![fault.node], reason: seen.message.clone(), seen }
    }

    fn by_first_failure(&self, first: &'a Failure) -> Ruling<'a> {
        let (mut seen, node) = (observation_of(first), first.node());
        let reason = seen.message.clone();
        let is_same = |other: &&Failure| other.seen.message == first.seen.message;
        let alike: BTreeSet<&str> = self.failures.iter().filter(is_same).map(Failure::node).collect();
        let is_shared = alike.len() > 1 && alike.len() * 2 > self.roster.nodes().len();
        // A GPU that has broken gives the same errors as a bad program does.
        let may_be_gpus =
            seen.blame() != Blame::Workload || [Cause::XidApplication, Cause::GpusBusy].contains(&seen.cause);
        let fault_here = self.machine_faults().find(|fault| fault.node == node && !(is_shared && fault.is_later));
        let programs_xid = self.faults.iter().find(|fault| fault.node == node && fault.seen.blame() == Blame::Workload);
        let fault_elsewhere = self.only_faulty_node().filter(|_| seen.blame() == Blame::Unknown || is_shared);
        let fault = fault_here.filter(|fault| !fault.is_later || seen.blame() != Blame::Workload).or(fault_elsewhere);
        if let Some(fault) = fault.filter(|_| may_be_gpus) {
            return Self::convict(fault, Some(first));
        }
        if let Some(xid) = programs_xid.filter(|_| seen.cause == Cause::CudaFailed) {
            seen.absorb(xid.seen.clone());
            seen =
                seen.blaming(Blame::Workload).remedy("Read the log of the rank that failed first", read_log(first.pod));
        }
        match seen.blame() {
            Blame::Workload => {
                if !matches!(seen.remedy, Remedy::Kubectl(_)) {
                    let advice = seen.advice.split(". To ").next().unwrap_or_default();
                    (seen.advice, seen.remedy) =
                        (format!("{advice}. The rank that failed first wrote"), read_log(first.pod));
                }
                Ruling { culprit: Culprit::Job, nodes: Vec::new(), reason, seen }
            }
            _ if is_shared => {
                let reason = format!(
                    "{} fail alike, so the cause is something that they share: {reason}",
                    count(alike.len(), "node")
                );
                if matches!(seen.remedy, Remedy::Reboot { .. } | Remedy::Test(_)) {
                    seen = self.settle(seen.blaming(Blame::Unknown), &[node]);
                }
                Ruling { culprit: Culprit::Unknown, nodes: Vec::new(), reason, seen }
            }
            Blame::Hardware | Blame::Setup => Ruling { culprit: Culprit::Node, nodes: vec![node], reason, seen },
            Blame::Unknown => {
                let seen = if seen.cause == Cause::JobInterrupted { seen } else { self.settle(seen, &[node]) };
                Ruling {
                    culprit: Culprit::Unknown,
                    nodes: vec![node],
                    reason: format!("it failed first: {reason}"),
                    seen,
                }
            }
        }
    }

    /// The ruling where no rank has failed by itself; `None` if nothing is wrong.
    fn by_witnesses(&self, suspects: Option<&Suspects<'a>>) -> Option<Ruling<'a>> {
        let nodes: Vec<&str> =
            suspects.iter().flat_map(|suspects| &suspects.pods).map(|pod| pod.spec.node_name.as_str()).collect();
        let witness = self.failures.iter().min_by_key(|failure| (self.is_own(failure), failure.seen.role));
        let is_running = self.roster.pods.iter().any(|pod| !pod.is_finished());
        let of_suspect = self.machine_faults().find(|fault| nodes.contains(&fault.node));
        if let Some(fault) = of_suspect.or(self.only_faulty_node()).filter(|_| witness.is_some() || is_running) {
            return Some(Self::convict(fault, witness));
        }
        let seen = observation_of(witness?).blaming(Blame::Unknown);
        let Some(Suspects { reason, is_certain, .. }) = suspects else {
            let all: Vec<&str> = self.roster.nodes().into_iter().collect();
            let reason = "no rank failed by itself, and no node stands out".to_owned();
            return Some(Ruling {
                culprit: Culprit::Unknown,
                nodes: Vec::new(),
                reason,
                seen: self.settle(seen, &all),
            });
        };
        let seen = self.settle(seen, &nodes).evidence(format!("{}: {reason}", hostlist::abridge(&nodes, 4)));
        Some(Ruling {
            culprit: if *is_certain { Culprit::Node } else { Culprit::Unknown },
            nodes,
            reason: reason.clone(),
            seen,
        })
    }

    /// `seen`, with the cheapest step not yet taken that would tell whether `nodes` are at fault.
    fn settle(&self, seen: Observation, nodes: &[&str]) -> Observation {
        let list = hostlist::compress(nodes);
        let seen = Observation { status: Status::Fail, ..seen };
        if !nodes.iter().all(|node| self.case.probes.contains_key(*node)) {
            return seen
                .remedy("Look at the GPUs and the kernel log, which takes no GPU", Remedy::ProbeAll { nodes: list });
        }
        if seen.cause != Cause::NcclFailed {
            return seen.remedy(
                "The kernel log shows nothing. Run CUDA on every GPU",
                Test { nodes: vec![list], ..Test::default() },
            );
        }
        // A network test needs peers to compare with.
        let all: Vec<&str> = self.roster.nodes().into_iter().collect();
        seen.remedy(
            "The kernel log shows nothing. Test the job's nodes against each other",
            Test::diagnosis(vec![hostlist::compress(&all)]),
        )
    }

    /// How many other pods only waited.
    fn others_waited(&self, first: Option<&Failure>) -> Option<String> {
        let victims = self.failures.iter().filter(|failure| failure.seen.role == Role::Victim);
        let pods: BTreeSet<&String> = victims.map(|victim| &victim.pod.metadata.name).collect();
        let others = pods.iter().filter(|name| first.is_none_or(|first| first.pod.metadata.name != ***name)).count();
        (others > 0).then(|| format!("{} only waited for a peer, or lost one", count(others, "pod")))
    }
}

fn read_log(pod: &Pod) -> Remedy {
    let has_restarted = pod.containers().any(|container| container.restart_count > 0);
    Remedy::kubectl_on(if has_restarted { "logs --previous" } else { "logs" }, &pod.metadata)
}

/// The GPU that the evidence of `seen` names by its UUID, or as an Xid does.
fn gpu_in(seen: &Observation) -> Option<String> {
    let named = |line: &String| {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-:".contains(c);
        let mut words = line.split(|c| !is_in_name(c)).map(|word| word.trim_end_matches(':'));
        words
            .find_map(|word| {
                word.strip_prefix("PCI:").or((word.starts_with("GPU-") && word.len() == 40).then_some(word))
            })
            .map(str::to_owned)
    };
    seen.evidence.iter().find_map(named)
}

/// The CUDA device of the rank that had `failure`. Launchers give a pod's GPUs to its ranks in order.
fn device_of(failure: &Failure) -> Option<String> {
    let gpus = gpus_of(failure.pod)?;
    let by_rank = || log::rank_of(failure.line()).map(|rank| rank % gpus);
    let device = log::device_of(failure.line()).or_else(by_rank)?;
    Some(format!("cuda:{device}"))
}
