//! `sweep`: many variants of one cluster file, here or on a cluster.

mod batch;
mod frontier;
mod grid;
mod measure;
mod ray;
mod report;
mod result;
mod slurm;
mod store;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

pub use batch::SweepBatch;
use fabricwright_model::{self as model, Diagnostic};
pub use frontier::{Frontier, FrontierPoint};
pub use measure::Measure;
pub use result::{Sweep, SweepFailure};

use crate::{Cluster, Error, Options, ReportFile, Result, files};

/// Where the points of a sweep run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Runner {
    /// On this machine's cores.
    #[default]
    Local,
    /// As a Slurm job array. Its nodes must see this program and the folder of results.
    Slurm,
    /// On a running Ray cluster, whose nodes have the Python package.
    Ray,
    /// Nowhere: the caller has run them from a [`SweepBatch`], and only the table is left to make.
    #[cfg_attr(feature = "cli", value(skip))]
    Elsewhere,
}

/// What to ask of [`sweep`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SweepRequest {
    /// Each is `KEY=A,B,…`, with values as an override takes them. The last changes fastest.
    pub vary: Vec<String>,
    /// Seeds for each variant, counted up from [`Options::seed`].
    pub seeds: u32,
    /// What to find out at each point.
    pub measure: Measure,
    /// The two columns of the frontier, if not the network's price and the measure's time.
    /// Lower is better, unless the name begins with `max:`.
    pub frontier: Option<(String, String)>,
    /// Where each point's result is kept. Sweeps may share it, and reuse each other's points.
    pub folder: PathBuf,
    /// Where the points run.
    pub on: Runner,
    /// For Slurm, the most tasks of the job array. The default is 1,000.
    pub tasks: Option<u32>,
    /// For Slurm, further options of `sbatch`, one argument each.
    pub sbatch: Vec<String>,
    /// A Python that has the package. Ray uses `python3` without it, and Slurm's tasks this
    /// executable, which must then be the `fabricwright` command.
    pub python: Option<PathBuf>,
    /// Where to write the table as CSV.
    pub csv: Option<PathBuf>,
    /// Where to write it as JSON Lines.
    pub jsonl: Option<PathBuf>,
    /// Where to write a report with the frontier.
    pub report: Option<ReportFile>,
}

impl Default for SweepRequest {
    fn default() -> Self {
        Self {
            vary: Vec::new(),
            seeds: 1,
            measure: Measure::Train,
            frontier: None,
            folder: "fabricwright-sweep".into(),
            on: Runner::Local,
            tasks: None,
            sbatch: Vec::new(),
            python: None,
            csv: None,
            jsonl: None,
            report: None,
        }
    }
}

/// Measures every combination of the varied values on each seed and fabric.
///
/// Points whose results are already in the folder are not run again. One that fails is a row with
/// its reason, and the rest go on.
///
/// ```
/// use fabricwright::{Cluster, Measure, Options, SweepRequest};
///
/// let text = "format = 1\ncluster = { node = 'dgx-h100', nodes = 64 }\n[fabrics.infiniband]";
/// # let scratch = tempfile::tempdir().unwrap();
/// let mut request = SweepRequest::default();
/// request.vary = vec!["topology.oversubscription=1,3".to_owned()];
/// request.measure = Measure::Design;
/// # request.folder = scratch.path().into();
/// let sweep = fabricwright::sweep(&Cluster::parse(text, &[])?, &request, &Options::default())?;
/// let price = |row: usize| sweep.rows[row]["network_capex_usd"].as_f64();
/// assert!(price(1) < price(0));
/// # Ok::<(), fabricwright::Error>(())
/// ```
pub fn sweep(cluster: &Cluster, request: &SweepRequest, options: &Options) -> Result<Sweep> {
    let batch = SweepBatch::new(cluster, request, options)?;
    finish(&batch, cluster, request, options).map_err(Error::new)
}

fn finish(
    batch: &SweepBatch,
    cluster: &Cluster,
    request: &SweepRequest,
    options: &Options,
) -> model::Result<Sweep> {
    let pending = batch.pending();
    let lost = match request.on {
        _ if pending.is_empty() => None,
        Runner::Elsewhere => None,
        Runner::Local => run_here(batch, &pending, options).map(|()| None)?,
        Runner::Slurm => Some(slurm::run(batch, request, options)?),
        Runner::Ray => ray::run(batch, request, options).map(|()| None)?,
    };
    let lost = lost.unwrap_or_else(|| "its worker ended without a result".to_owned());
    let sweep = Sweep::gather(batch, request, &lost)?;
    if let Some(path) = &request.csv {
        files::write(path, sweep.csv()?)?;
    }
    if let Some(path) = &request.jsonl {
        files::write(path, sweep.json_lines())?;
    }
    if let Some(file) = &request.report {
        file.write(report::page(&sweep), Some(cluster))?;
    }
    Ok(sweep)
}

fn run_here(batch: &SweepBatch, pending: &[usize], options: &Options) -> model::Result<()> {
    let workers = options.threads().min(pending.len());
    let (all, left) = (batch.grid.points(), Arc::new(AtomicUsize::new(pending.len())));
    // The caller hears from within long points too, which is its chance to stop them.
    let (caller, heard) = (options.clone(), Arc::clone(&left));
    let mut each = (options.for_one_of(pending.len()))
        .on_progress(move |_, _| report_left(&caller, heard.load(Ordering::Relaxed), all));
    each.threads = (options.threads() / workers).try_into().ok();
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(&point) = pending.get(next.fetch_add(1, Ordering::Relaxed)) {
            batch.store().write(point, &batch.measure(point, each.clone()))?;
            report_left(options, left.fetch_sub(1, Ordering::Relaxed) - 1, all);
        }
        Ok(())
    };
    // Not rayon's threads: while a point waits for its own pool, they would start others on top.
    thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        let ends: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
        ends.into_iter().try_for_each(|end| end.unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}

fn report_left(options: &Options, left: usize, all: usize) {
    options.progress().report(&format!("points left: {left}"), 1.0 - left as f64 / all as f64);
}

impl SweepRequest {
    /// Refuses, before any long work, options that have no effect and files that cannot be written.
    fn check(&self, cluster: &Cluster) -> model::Result<()> {
        if self.on != Runner::Slurm && (self.tasks.is_some() || !self.sbatch.is_empty()) {
            return Err(Diagnostic::new("--tasks and --sbatch apply only to Slurm")
                .help("add `--on slurm`, or leave them out"));
        }
        Diagnostic::check_range("--tasks", self.tasks.unwrap_or(1), 1..=grid::MOST_POINTS as u32)
            .map_err(Diagnostic::without_key)?;
        let report = self.report.as_ref();
        report.map_or(Ok(()), ReportFile::check)?;
        let outputs = self.csv.iter().chain(&self.jsonl).chain(report.map(|file| &file.path));
        files::check_outputs(cluster.files(), outputs)
    }
}
