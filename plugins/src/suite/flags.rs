//! The flags that `verify` and `admit` share, and what follows from them.

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser as _},
};
use gpugate_engine::{Options, Selection};
use gpugate_model::{
    finding::Status,
    policy::{PolicySpec, ProbeSpec, Suite},
    report::Report,
    text::{Span, shell_word},
};

use crate::{
    exit::{Exit, Failure},
    flags::Common,
    output::summary,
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
