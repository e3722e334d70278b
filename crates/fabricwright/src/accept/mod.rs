//! `accept`: tests that cover every link, with pass marks from the simulation, and their verdict.

mod judge;
mod narrow;
mod rounds;
mod script;
mod stamp;
mod suite;

use std::path::PathBuf;

use serde::Serialize;

use self::judge::Judge;
use self::suite::Suite;
use crate::{Cluster, Evidence, Options, Result, captures, fabrics};

/// What starts programs on the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Launcher {
    /// `srun`, inside `sbatch` or `salloc`.
    #[default]
    Slurm,
    /// Open MPI's `mpirun`.
    Mpirun,
}

/// What to ask of [`accept_plan`] and [`accept_check`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AcceptRequest {
    /// How far below the simulation a test still passes. By default 10 for perftest and 20 for
    /// nccl-tests.
    pub margin_percent: Option<f64>,
}

/// The tests of one fabric.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AcceptancePlan {
    /// The fabric.
    pub fabric: String,
    /// In the order in which they run.
    pub tests: Vec<AcceptanceTest>,
    /// The fabric's links.
    pub links: usize,
    /// Those that no test crosses both ways.
    pub uncovered: Vec<String>,
    /// What the pass marks rest on.
    pub assumptions: Vec<String>,
    /// A Bash script that runs the tests.
    pub script: String,
}

/// One run of perftest or nccl-tests.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AcceptanceTest {
    /// The name of its result's file, without `.txt`.
    pub id: String,
    /// Tests of one round run together. A run outside the plan has 0.
    pub round: usize,
    /// Such as `ib_write_bw` or `all_reduce_perf`.
    pub program: String,
    /// The sending and the receiving NIC, or the nodes.
    pub ends: Vec<String>,
    /// The simulated bandwidth; of nccl-tests, the bus bandwidth.
    pub expected_gbits_s: f64,
    /// The least that passes.
    pub pass_gbits_s: f64,
    /// What the simulated figure rests on.
    pub basis: String,
}

/// How a test, or all of them, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// At or above the pass mark.
    Pass,
    /// No result was given.
    NotMeasured,
    /// Below the pass mark, wrong, or broken off.
    Fail,
}

/// The verdict on a fabric.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Acceptance {
    /// The fabric.
    pub fabric: String,
    /// The worst of the tests'.
    pub verdict: Verdict,
    /// The parts that explain the failures, the one that explains most first.
    pub suspects: Vec<Suspect>,
    /// The planned tests, and then the runs outside the plan.
    pub tests: Vec<TestResult>,
    /// Files and runs that count for nothing, each with the reason.
    pub unused: Vec<String>,
    /// What the pass marks rest on.
    pub assumptions: Vec<String>,
}

/// One test and how it ended.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TestResult {
    /// The test.
    #[serde(flatten)]
    pub test: AcceptanceTest,
    /// How it ended.
    pub verdict: Verdict,
    /// Its bandwidth; of several runs, the lowest.
    pub measured_gbits_s: Option<f64>,
    /// Why it failed, if not by its bandwidth.
    pub problem: Option<String>,
    /// The line that decided.
    pub evidence: Option<Evidence>,
}

/// A part that failed tests share, and that no passed test clears.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Suspect {
    /// `nic`, `link`, `switch`, `node` or `fabric`.
    pub kind: String,
    /// The part, or several that the results cannot tell apart.
    pub one_of: Vec<String>,
    /// The tests that it explains.
    pub failed_tests: Vec<String>,
}

/// Plans the tests of one fabric: the one that `options` name, or else the file's first.
pub fn accept_plan(
    cluster: &Cluster,
    launcher: Launcher,
    request: &AcceptRequest,
    options: &Options,
) -> Result<AcceptancePlan> {
    let run = || {
        let (_, fabric) = fabrics::as_planned(cluster, None, options)?;
        let suite =
            Suite::new((cluster.model(), &fabric), request, options.hybrid(1), options.progress())?;
        Ok(AcceptancePlan {
            fabric: fabric.name.clone(),
            links: fabric.graph.cables().count(),
            assumptions: suite.assumptions(),
            script: script::script(&suite, launcher),
            uncovered: suite.uncovered,
            tests: suite.tests.into_iter().map(|(test, _)| test).collect(),
        })
    };
    run().map_err(|error| cluster.locate(error))
}

/// Judges the results in `paths`: those of the plan, and any other runs of perftest or nccl-tests.
pub fn accept_check(
    cluster: &Cluster,
    paths: &[PathBuf],
    request: &AcceptRequest,
    options: &Options,
) -> Result<Acceptance> {
    let run = || {
        let (captures, mut files) = captures::read(paths, options)?;
        let (_, fabric) = fabrics::as_planned(cluster, captures.link_layer(), options)?;
        let suite =
            Suite::new((cluster.model(), &fabric), request, options.hybrid(1), options.progress())?;
        let mut assumptions = suite.assumptions();
        if stamp::check(&suite, &mut files)? {
            let why = "the pass marks are not those in the script: --margin, --engine, --seed, \
                       the cluster file or the release differs";
            options.progress().warn(why);
            assumptions.insert(0, why.replacen('t', "T", 1));
        }
        let Judge { results, unused, .. } = Judge::run(&suite, &captures, &files);
        Ok(Acceptance {
            fabric: fabric.name.clone(),
            verdict: results
                .iter()
                .map(|(test, _)| test.verdict)
                .max()
                .unwrap_or(Verdict::NotMeasured),
            suspects: narrow::suspects(&fabric.graph, &results),
            tests: results.into_iter().map(|(test, _)| test).collect(),
            unused,
            assumptions,
        })
    };
    run().map_err(|error| cluster.locate(error))
}
