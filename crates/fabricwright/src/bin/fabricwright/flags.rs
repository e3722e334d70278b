//! Flags that commands share. Each command takes only the groups that have an effect on it.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use fabricwright::{Cluster, Engine, Options, ReportFile};
use fabricwright_model::numbers;
use serde::Serialize;

use crate::{Failure, output, progress};

/// A cluster file with its overrides.
#[derive(clap::Args)]
pub(crate) struct Input {
    /// The cluster file (`fabricwright init` prints one)
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(crate) select: Select,
}

impl Input {
    pub(crate) fn load(&self) -> fabricwright::Result<Cluster> {
        self.select.load(&self.file)
    }
}

/// What to change in a cluster file, and which of its fabrics to use.
#[derive(clap::Args)]
pub(crate) struct Select {
    /// Override a key of the cluster file, such as job.tp=4 (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// Use only these fabrics of the file, or these presets
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    pub(crate) fabric: Vec<String>,
}

impl Select {
    pub(crate) fn load(&self, file: &Path) -> fabricwright::Result<Cluster> {
        let cluster =
            Cluster::load(file, &self.set.iter().map(String::as_str).collect::<Vec<_>>())?;
        cluster.warnings().iter().for_each(output::warn);
        Ok(cluster)
    }

    /// The options of a command that simulates nothing.
    pub(crate) fn options(&self) -> Options {
        let mut options =
            Options::default().on_progress(progress::show).on_warning(|text| output::warn(text));
        options.fabrics = self.fabric.iter().map(|name| name.trim().to_owned()).collect();
        options
    }
}

/// How a simulation runs.
#[derive(clap::Args)]
pub(crate) struct Run {
    /// Seed of every hash and random draw
    #[arg(long, value_name = "N", default_value_t = Options::default().seed, value_parser = count::<u64>)]
    seed: u64,
    /// Threads to use; results do not depend on it [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Run {
    pub(crate) fn options(&self, select: &Select) -> Options {
        let mut options = select.options();
        options.seed = self.seed;
        options.threads = self.threads.and_then(|threads| NonZeroUsize::new(threads.into()));
        options
    }
}

/// The choice of engine.
#[derive(clap::Args)]
pub(crate) struct EngineFlag {
    /// Which engine times the network
    #[arg(long, value_enum, default_value_t)]
    pub(crate) engine: Engine,
}

/// All the groups, for a command that times a workload of the cluster file.
#[derive(clap::Args)]
pub(crate) struct Simulate {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    engine: EngineFlag,
    #[command(flatten)]
    pub(crate) output: Output,
}

impl Simulate {
    pub(crate) fn load(&self) -> fabricwright::Result<(Cluster, Options)> {
        let mut options = self.run.options(&self.input.select);
        options.engine = self.engine.engine;
        Ok((self.input.load()?, options))
    }
}

/// The form of the result.
#[derive(clap::Args)]
pub(crate) struct Output {
    /// Print one JSON object instead of tables
    #[arg(long)]
    pub(crate) json: bool,
}

impl Output {
    /// Prints `result` as JSON, or as the `text` made from it.
    pub(crate) fn print<T: Serialize>(
        &self,
        result: &T,
        text: impl FnOnce(&T) -> String,
    ) -> Result<(), Failure> {
        if self.json { output::print_json(result) } else { output::print(&text(result)) }
    }
}

/// The flag of a command that can write a report.
#[derive(clap::Args)]
pub(crate) struct ReportFlag {
    /// Also write one self-contained HTML file
    #[arg(long, value_name = "OUT.html")]
    report: Option<PathBuf>,
}

impl ReportFlag {
    pub(crate) fn file(&self) -> Option<ReportFile> {
        let mut file = ReportFile::new(self.report.as_ref()?);
        let mut typed = crate::TYPED.get()?.iter().map(|word| word.to_string_lossy().into_owned());
        let mut words = vec!["fabricwright".to_owned()];
        // The report, like every result, is the same at any thread count.
        while let Some(word) = typed.next() {
            if word == "--threads" {
                typed.next();
            } else if !word.starts_with("--threads=") {
                words.push(word);
            }
        }
        file.command = shlex::try_join(words.iter().map(String::as_str)).ok();
        Some(file)
    }
}

/// Reads a flag's whole number, however its thousands are marked.
pub(crate) fn count<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    let count = numbers::whole(text).ok_or("write a whole number, such as 8192 or 8,192")?;
    T::try_from(count).map_err(|_| "that is too many")
}
