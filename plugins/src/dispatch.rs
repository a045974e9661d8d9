//! `kubectl gpu COMMAND`. krew links only one file, so this one finds the others beside its real path.

use std::{
    ffi::OsString,
    process::{Command, ExitCode},
};

use clap::Args as _;
use gpugate_model::text::closest;

use crate::{
    exit::{Exit, Failure},
    flags::{Common, Files},
    output::print,
};

const COMMANDS: [(&str, &str); 3] = [
    ("gpus", "What GPUs there are, what they are called, and how many one can request"),
    ("verify", "Prove that GPU nodes work. Creates probe pods; changes no Node"),
    ("admit", "Verify, record the gates, and release the nodes that passed"),
];

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    dispatch(std::env::args_os().skip(1).collect()).unwrap_or_else(|failure| failure.report().into())
}

fn dispatch(mut args: Vec<OsString>) -> Result<ExitCode, Failure> {
    let Some(position) = command_position(&args) else {
        let wants_version = args.iter().any(|arg| arg == "--version" || arg == "-V");
        print(&if wants_version { format!("kubectl gpu {}\n", env!("CARGO_PKG_VERSION")) } else { help() })?;
        return Ok(Exit::Pass.into());
    };
    let command = args.remove(position).to_string_lossy().into_owned();
    if command == "help" {
        args.push("--help".into());
        return dispatch(args);
    }
    if !COMMANDS.iter().any(|(name, _)| *name == command) {
        let names = COMMANDS.map(|(name, _)| name);
        let hint = closest(&command, names)
            .map_or_else(|| format!("the commands are {}", names.join(", ")), |name| format!("did you mean {name}?"));
        return Err(Failure::usage(format!("unknown command {command:?}; {hint}")));
    }
    let file = format!("kubectl-gpu-{command}{}", std::env::consts::EXE_SUFFIX);
    let sibling = std::env::current_exe().and_then(|own| own.canonicalize()).map(|own| own.with_file_name(&file));
    sibling
        .and_then(|path| run(Command::new(path).args(args)))
        .map_err(|error| Failure::usage(format!("cannot run {file}, which belongs beside kubectl-gpu: {error}")))
}

/// The first word that is neither a flag nor a flag's value. kubectl passes on flags that precede the command.
fn command_position(args: &[OsString]) -> Option<usize> {
    let shared = Files::augment_args(Common::augment_args(clap::Command::new("shared")));
    let takes_value = |word: &str| {
        let is_spelled = |flag: &clap::Arg| {
            flag.get_long().is_some_and(|long| word == format!("--{long}"))
                || flag.get_short().is_some_and(|short| word == format!("-{short}"))
        };
        shared
            .get_arguments()
            .any(|flag| is_spelled(flag) && flag.get_action().takes_values() && !flag.is_require_equals_set())
    };
    let words = args.iter().map(|arg| arg.to_string_lossy()).enumerate();
    let mut candidates = words.filter(|(index, word)| {
        !word.starts_with('-') && (*index == 0 || !takes_value(&args[index - 1].to_string_lossy()))
    });
    // The value of a flag that only one command has is not known to be one here.
    let known = candidates.clone().find(|(_, word)| word == "help" || COMMANDS.iter().any(|(name, _)| name == word));
    known.or_else(|| candidates.next()).map(|(index, _)| index)
}

#[cfg(unix)]
fn run(command: &mut Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
fn run(command: &mut Command) -> std::io::Result<ExitCode> {
    Ok(command.status()?.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

fn help() -> String {
    let commands = COMMANDS.map(|(name, job)| format!("  {name:<8}{job}\n")).concat();
    format!(
        "Keeps work off a GPU node until it has proved itself.\n\n\
         Examples:\n  kubectl gpu gpus H100:8\n  kubectl gpu verify\n  kubectl gpu admit -l gpugate.dev/state=held\n\n\
         Usage: kubectl gpu COMMAND [OPTIONS]\n\nCommands:\n{commands}\n\
         Run `kubectl gpu COMMAND --help` for a command's options.\n"
    )
}
