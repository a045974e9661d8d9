//! Running a suite on a live cluster: the part that `verify` and `admit` share.

use std::{collections::BTreeSet, time::Duration};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser as _},
};
use gpugate_checks::{cluster, probe::image};
use gpugate_engine::{Event, Interrupts, Options, Prober, Selection, Tester, Verification};
use gpugate_model::{
    catalogue::Vendor,
    finding::{Cause, Observation, Status},
    gpus::Gpus,
    object::Node,
    policy::{PolicySpec, ProbeSpec, Suite},
    report::{NodeResult, Report},
    snapshot::Snapshot,
    text::{Span, count, shell_word},
};

use crate::{
    exit::{Exit, Failure},
    flags::Common,
    output::{note, summary},
    progress::Progress,
    source::{self, Live},
};

#[derive(Args, Debug)]
#[command(next_help_heading = "Test")]
pub(crate) struct SuiteFlags {
    /// The checks to run [default: the pool's, else standard]
    #[arg(long, value_parser = PossibleValuesParser::new(Suite::ALL.iter().map(|suite| suite.as_str())).try_map(|name| name.parse::<Suite>()))]
    pub(crate) suite: Option<Suite>,
    /// How long each node must stay healthy [default: the pool's, else 2m]
    #[arg(long, value_name = "DURATION")]
    stability: Option<Span>,
    /// How long the whole run may take
    #[arg(long, value_name = "DURATION", default_value = "20m")]
    timeout: Span,
    /// Wait until this many GPU nodes match the selection
    #[arg(long, value_name = "N")]
    pub(crate) expect_nodes: Option<usize>,
    /// How many nodes to probe at once
    #[arg(long, value_name = "N", default_value = "100")]
    parallel: std::num::NonZeroUsize,
    /// Make GPUs that go untested because they are in use a warning
    #[arg(long)]
    allow_busy: bool,
    /// The mildest verdict that exits with 1
    #[arg(long, value_name = "VERDICT", default_value = "fail", value_parser = PossibleValuesParser::new(["warn", "fail"]).try_map(|name| name.parse::<Status>()))]
    fail_on: Status,
    /// An image with vectorAdd and a shell, in place of NVIDIA's
    #[arg(long, help_heading = "Probe pods")]
    image: Option<String>,
    /// A registry, with an optional path, that mirrors the default image
    #[arg(long, value_name = "REGISTRY", help_heading = "Probe pods")]
    registry_mirror: Option<String>,
    /// A pull secret in the probes' namespace; may be repeated
    #[arg(long, visible_alias = "image-pull-secret", value_name = "SECRET", help_heading = "Probe pods")]
    pull_secret: Vec<String>,
    /// The RuntimeClass, where NVIDIA's runtime is not the default
    #[arg(long, value_name = "NAME", help_heading = "Probe pods")]
    runtime_class: Option<String>,
    /// The user to run as; under MPS, that of your workloads [default: 65534]
    #[arg(long, value_name = "UID", help_heading = "Probe pods")]
    run_as_user: Option<u32>,
}

impl SuiteFlags {
    pub(crate) fn options(&self, selection: Selection) -> Options {
        Options {
            selection,
            expect_nodes: self.expect_nodes,
            suite: self.suite,
            stability: self.stability.map(|span| span.0),
            allow_busy: self.allow_busy,
            for_admission: false,
            timeout: self.timeout.0,
            parallel: self.parallel.get(),
        }
    }

    pub(crate) fn probes(&self, common: &Common, policy: &PolicySpec) -> ProbeSpec {
        let given = ProbeSpec {
            namespace: common.cluster.namespace.clone(),
            image: self.image.clone(),
            registry_mirror: self.registry_mirror.clone(),
            pull_secrets: self.pull_secret.clone(),
            runtime_class: self.runtime_class.clone(),
            run_as_user: self.run_as_user,
        };
        given.or(&policy.probes)
    }

    /// `command` with the flags that make it reach the same cluster, and test in the same way.
    fn repeat_flags(&self, common: &Common, command: &str, is_admit: bool) -> String {
        let mut command = command.to_owned();
        // Only admit finishes what admit began.
        if is_admit && !command.contains("--suite quick") {
            command = command.replacen("kubectl gpu verify ", "kubectl gpu admit ", 1);
        }
        let policy = common.policy.as_ref().map(|path| path.display().to_string());
        let given = [
            ("namespace", &common.cluster.namespace),
            ("policy", &policy),
            ("image", &self.image),
            ("registry-mirror", &self.registry_mirror),
            ("runtime-class", &self.runtime_class),
        ];
        let given = given
            .into_iter()
            .filter_map(|(flag, value)| Some((flag, value.as_ref()?)))
            .chain(self.pull_secret.iter().map(|secret| ("pull-secret", secret)));
        let is_test = ["kubectl gpu verify ", "kubectl gpu admit "].iter().any(|start| command.starts_with(start));
        let flags = given
            .filter(|(flag, _)| is_test && !command.contains(&format!("--{flag} ")))
            .map(|(flag, value)| format!(" --{flag} {}", shell_word(value)));
        let flags =
            flags.chain(command.starts_with("kubectl ").then(|| common.cluster.for_commands())).collect::<String>();
        command.insert_str(command.find(" -- ").unwrap_or(command.len()), &flags);
        command
    }

    /// Prints `report`, and gives its exit status.
    pub(crate) fn finish(&self, common: &Common, mut report: Report) -> Result<Exit, Failure> {
        let is_admit = report.schedulable_gpus.is_some();
        report.rewrite_commands(|command| self.repeat_flags(common, command, is_admit));
        common.format().print(&report, |wide| summary::render(&report, wide))?;
        Ok(Exit::of(report.verdict, self.fail_on))
    }
}

/// What a command does about each node before and after its trial.
pub(crate) trait Hooks {
    async fn before(&mut self, _node: &str, _run: &Verification, _progress: &Progress) -> Result<(), Failure> {
        Ok(())
    }

    async fn after(&mut self, _result: &mut NodeResult, _run: &Verification) {}
}

impl Hooks for () {}

/// A run that is ready to begin. Nothing has been changed yet.
pub(crate) struct Prepared {
    pub(crate) live: Live,
    pub(crate) options: Options,
    pub(crate) prober: Option<Prober>,
    probes: ProbeSpec,
}

/// How a run ended.
pub(crate) struct Ended {
    pub(crate) cluster: Snapshot,
    pub(crate) results: Result<Vec<NodeResult>, Failure>,
}

impl Prepared {
    pub(crate) async fn new(
        live: Live,
        options: Options,
        probes: ProbeSpec,
        policy: &PolicySpec,
    ) -> Result<Self, Failure> {
        if options.expect_nodes.is_none() {
            source::check_names(&options.selection, &live.cluster, policy)?;
        }
        let sample = options.selection.gpu_nodes(&live.cluster, policy).next().map(|(node, _)| node.clone());
        let prober = match options.suite {
            Some(Suite::Quick) => None,
            _ => Some(Prober::new(&live.api, Tester::Plugin, probes.clone(), &sample.unwrap_or_default()).await?),
        };
        Ok(Self { live, options, prober, probes })
    }

    /// What the run will take, and for how long.
    pub(crate) fn plan(&self, policy: &PolicySpec) -> Vec<String> {
        let Self { live: Live { cluster, .. }, options, .. } = self;
        let nodes: Vec<(&Node, Gpus)> = options.selection.gpu_nodes(cluster, policy).collect();
        let mut plan = Vec::new();
        if let Some(expected) = options.expect_nodes.filter(|expected| *expected > nodes.len()) {
            plan.push(format!(
                "Waiting up to {} for {}; {} so far.",
                Span(options.timeout),
                count(expected, "GPU node"),
                nodes.len()
            ));
        }
        let Some(prober) = self.prober.as_ref().filter(|_| !nodes.is_empty()) else { return plan };
        let probed = nodes.iter().filter(|(_, gpus)| gpus.vendor == Vendor::Nvidia);
        let taken = probed.map(|(node, gpus)| free_devices(node, gpus, cluster)).fold(0, u32::saturating_add);
        let window = nodes
            .iter()
            .map(|(node, _)| options.settings_for(node, cluster, policy).stability)
            .max()
            .unwrap_or_default();
        plan.push(format!(
            "Testing {}. Probes take {}, usually for under a minute; each node is watched for {}; the run ends within {}.",
            count(nodes.len(), "node"),
            count(taken, "free GPU"),
            Span(window),
            Span(options.timeout),
        ));
        plan.push(format!("Probe pods run in namespace {}, from {}.", prober.namespace(), image(&self.probes)));
        if window + Duration::from_secs(1) > options.timeout {
            plan.push("warning: --timeout leaves no room for the stability window, so no node can pass.".to_owned());
        }
        plan
    }

    /// Runs every trial. Whatever ends the run, Ctrl-C included, its probe pods are removed.
    pub(crate) async fn run(self, policy: &PolicySpec, hooks: &mut impl Hooks) -> Ended {
        let mut interrupts = Interrupts::listen();
        self.plan(policy).into_iter().for_each(note);
        let is_quiet = self.prober.is_none() && self.options.expect_nodes.is_none();
        let (expected, named) = (self.options.expect_nodes.unwrap_or(0), self.options.selection.names.clone());
        let mut run =
            Verification::start(self.live.cluster, self.live.mirror, policy.clone(), self.options, self.prober);
        let mut progress = Progress::new(run.enrolled().max(expected));
        let mut results = Vec::new();
        let ended = loop {
            // Only the wait is interrupted, never a hook's write.
            let event = tokio::select! {
                biased;
                () = interrupts.next() => break Err(Failure::interrupted()),
                event = run.next() => event,
            };
            match event {
                Ok(Some(Event::Enrolled(node))) => {
                    if let Err(failure) = hooks.before(&node, &run, &progress).await {
                        break Err(failure);
                    }
                }
                Ok(Some(Event::Waiting(node, waiting))) => progress.waiting(node, waiting),
                Ok(Some(Event::Finished(mut result))) => {
                    hooks.after(&mut result, &run).await;
                    if !is_quiet {
                        progress.finished(&result);
                    }
                    results.push(*result);
                }
                Ok(None) => break Ok(with_absentees(results, &named)),
                Err(error) => break Err(error.into()),
            }
        };
        drop(progress);
        tokio::select! {
            cluster = run.close() => Ended { cluster, results: ended },
            // Someone who insists gets out at once. The pods expire.
            () = interrupts.next() => Ended { cluster: Snapshot::default(), results: Err(Failure::interrupted()) },
        }
    }
}

/// Adds a result for each node that was named and never came to be tested.
fn with_absentees(mut results: Vec<NodeResult>, named: &BTreeSet<String>) -> Vec<NodeResult> {
    let absent: Vec<&String> = named.iter().filter(|name| results.iter().all(|result| result.name != **name)).collect();
    for name in absent {
        let seen = Observation::new(Cause::NodeMissing, Status::Incomplete, "a node that was named did not appear")
            .evidence("no GPU node of that name matched the selection")
            .remedy("Check its name", "kubectl gpu gpus -o wide");
        results.push(NodeResult { observations: vec![seen], ..NodeResult::new(name, None) });
    }
    results
}

/// The GPUs and MIG devices that probes will take. A node that is still starting counts with what it should have.
fn free_devices(node: &Node, gpus: &Gpus, cluster: &Snapshot) -> u32 {
    if gpus.allocatable() == 0 {
        return gpus.due().unwrap_or(0);
    }
    let free = gpus.offers.iter().map(|offer| {
        offer.allocatable.saturating_sub(offer.used(node.name(), cluster).unwrap_or(0)).min(offer.devices())
    });
    free.fold(0, u32::saturating_add)
}

/// What there is to say about the cluster as a whole, given the `results` of its nodes.
pub(crate) fn cluster_findings(
    cluster: &Snapshot,
    results: &[NodeResult],
    expected: Option<usize>,
) -> Vec<Observation> {
    cluster::node_count(results.iter().filter(|result| result.suite.is_some()).count(), expected)
        .into_iter()
        .chain(cluster::check(cluster))
        .collect()
}
