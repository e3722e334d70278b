//! The `fabricwright` command. The Python wheel compiles this same folder as a module.

pub(crate) mod commands;
mod examples;
pub(crate) mod flags;
pub(crate) mod output;
pub(crate) mod progress;
pub(crate) mod prose;
pub(crate) mod table;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::{fmt, io};

use clap::{CommandFactory, FromArgMatches, Parser};

/// What was typed after the program's name. Under Python the process's own arguments are others.
pub(crate) static TYPED: OnceLock<Vec<OsString>> = OnceLock::new();

/// Design, price and simulate the InfiniBand or RoCEv2 network of a GPU cluster.
#[derive(Parser)]
#[command(
    name = "fabricwright",
    version,
    after_help = "Start with:\n  fabricwright init --gpus 2048 > cluster.toml\n  fabricwright compare cluster.toml"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// How a command ends.
pub(crate) type Outcome = Result<Verdict, Failure>;

/// What a command that ran has to say.
pub(crate) enum Verdict {
    /// Nothing is wrong: exit 0.
    Clean,
    /// A fault, a deadlock or unfinished flows: exit 1.
    Finding,
}

impl Verdict {
    /// A finding if there is any failure.
    fn of<'a>(mut failures: impl Iterator<Item = &'a Option<String>>) -> Self {
        if failures.any(Option::is_some) { Self::Finding } else { Self::Clean }
    }
}

/// Why a command gave no answer: exit 2.
pub(crate) enum Failure {
    Input(fabricwright::Error),
    Output(io::Error),
}

impl From<fabricwright::Error> for Failure {
    fn from(error: fabricwright::Error) -> Self {
        Self::Input(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(error) => error.fmt(f),
            Self::Output(error) => write!(f, "error: cannot write the result: {error}"),
        }
    }
}

/// The whole command line, with its help.
pub(crate) fn command() -> clap::Command {
    examples::add(Cli::command())
}

/// Runs the command that `arguments` make, and gives its exit code.
pub(crate) fn run(arguments: Vec<OsString>) -> u8 {
    fabricwright::defer_signals_while_writing();
    let typed = TYPED.get_or_init(|| arguments).iter().cloned();
    let matches = command().get_matches_from(["fabricwright".into()].into_iter().chain(typed));
    match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command.run() {
        Ok(Verdict::Clean) => 0,
        Ok(Verdict::Finding) => 1,
        Err(failure) => {
            output::tell(failure);
            2
        }
    }
}

#[allow(dead_code, reason = "the wheel calls `run` itself")]
fn main() -> ExitCode {
    run(std::env::args_os().skip(1).collect()).into()
}
