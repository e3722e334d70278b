//! `fabricwright sweep`.

use std::path::PathBuf;

use clap::ArgGroup;
use fabricwright::{
    Frontier, Measure, Operation, Runner, Sweep, SweepBatch, SweepRequest, TrafficPattern,
};
use fabricwright_model::figures::grouped;

use crate::flags::{ReportFlag, Simulate};
use crate::table::Table;
use crate::{Outcome, Verdict, prose};

/// A longer table is cut down to its frontier.
const MOST_ROWS: usize = 64;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("sized").args(["collective", "pattern"]).conflicts_with("measure")))]
pub(crate) struct Args {
    /// Try each of these values of a key of the cluster file (repeatable)
    #[arg(long, value_name = "KEY=A,B,…")]
    vary: Vec<String>,
    /// Run each variant on this many seeds
    #[arg(long, value_name = "N", default_value_t = SweepRequest::default().seeds,
          value_parser = crate::flags::count::<u32>)]
    seeds: u32,
    /// The command whose figures fill the table
    #[arg(long, value_enum, value_name = "COMMAND", default_value_t)]
    measure: Command,
    /// Measure one collective operation instead
    #[arg(long, value_name = "OP")]
    collective: Option<Operation>,
    /// Measure a pattern of flows instead, packet by packet
    #[arg(long)]
    pattern: Option<TrafficPattern>,
    /// The size of that operation or of each flow, such as 256MiB [default: 1GiB, 1MiB]
    #[arg(long, requires = "sized", value_parser = super::traffic::size)]
    size: Option<u64>,
    /// The two columns of the frontier; lower is better unless written max:COLUMN
    #[arg(long, value_name = "X,Y", value_parser = pair)]
    frontier: Option<(String, String)>,
    /// Where the points run
    #[arg(long, value_enum, value_name = "WHERE", default_value_t)]
    on: Runner,
    /// The most tasks of Slurm's job array [default: 1000]
    #[arg(long, value_name = "N", value_parser = crate::flags::count::<u32>)]
    tasks: Option<u32>,
    /// Pass an option to sbatch, as in --sbatch=--partition=cpu (repeatable)
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Keep each point's result here, so that a stopped sweep resumes
    #[arg(long, value_name = "DIR", default_value_os_t = SweepRequest::default().folder)]
    folder: PathBuf,
    /// Write every figure of every point as CSV
    #[arg(long, value_name = "OUT")]
    csv: Option<PathBuf>,
    /// Write them as JSON Lines
    #[arg(long, value_name = "OUT")]
    jsonl: Option<PathBuf>,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    simulate: Simulate,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Command {
    #[default]
    Train,
    Design,
    Infer,
    Mpi,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (x, y) = text.split_once(',').ok_or("name two columns, as in tco_usd,max:mfu")?;
    Ok((x.trim().to_owned(), y.trim().to_owned()))
}

pub(crate) fn run(args: Args) -> Outcome {
    let (cluster, options) = args.simulate.load()?;
    let mut request = SweepRequest::default();
    request.measure = match (args.collective, args.pattern, args.measure) {
        (Some(operation), ..) => Measure::Collective(operation, args.size.unwrap_or(1 << 30)),
        (_, Some(pattern), _) => Measure::Traffic(pattern, args.size.unwrap_or(1 << 20)),
        (.., Command::Train) => Measure::Train,
        (.., Command::Design) => Measure::Design,
        (.., Command::Infer) => Measure::Infer,
        (.., Command::Mpi) => Measure::Mpi,
    };
    (request.vary, request.seeds, request.frontier) = (args.vary, args.seeds, args.frontier);
    (request.on, request.tasks, request.sbatch) = (args.on, args.tasks, args.sbatch);
    (request.folder, request.csv, request.jsonl) = (args.folder, args.csv, args.jsonl);
    request.python = std::env::var_os("FABRICWRIGHT_PYTHON").map(PathBuf::from);
    request.report = args.report.file();
    let sweep = fabricwright::sweep(&cluster, &request, &options)?;
    args.simulate.output.print(&sweep, |sweep| text(sweep, &request))?;
    Ok(if sweep.failures.is_empty() { Verdict::Clean } else { Verdict::Finding })
}

/// What a task of Slurm is given.
#[derive(clap::Args)]
pub(crate) struct PointArgs {
    batch: PathBuf,
    point: usize,
}

pub(crate) fn run_point(args: PointArgs) -> Outcome {
    SweepBatch::work(&args.batch, args.point)?;
    Ok(Verdict::Clean)
}

fn text(sweep: &Sweep, request: &SweepRequest) -> String {
    let Frontier { x, y, candidates, .. } = &sweep.frontier;
    let all_fit = candidates.len() <= MOST_ROWS;
    let simulated = candidates.iter().any(|point| point.basis.is_some());
    let names = sweep.keys.iter().map(String::as_str).chain(["fabric", x, y]);
    let mut table = Table::new(names.chain(simulated.then_some("basis")).chain(["frontier"]));
    for point in candidates.iter().filter(|point| all_fit || point.best) {
        let figures = [Frontier::notation(x)(point.x), Frontier::notation(y)(point.y)];
        let mark = if point.best { "yes" } else { "" }.to_owned();
        let names = point.values.iter().chain([&point.fabric]);
        table.row(names.chain(&figures).chain(&point.basis).chain([&mark]));
    }
    let [points, rows, all] =
        [sweep.points, sweep.rows.len(), candidates.len()].map(|count| grouped(count as u64));
    let about = [
        Some(format!("Points: {points}. Rows, one per point and fabric: {rows}.")),
        (sweep.seeds > 1).then(|| format!("Each figure is the worst of {} seeds.", sweep.seeds)),
        (sweep.keys.iter().any(|key| key.ends_with(".placement")))
            .then(|| "Each placement has a frontier of its own.".to_owned()),
        (!all_fit).then(|| format!("Of {all} designs, only those on the frontier are shown.")),
        Some(match request.csv.as_ref().or(request.jsonl.as_ref()) {
            Some(table) => format!("Every figure is in {}.", table.display()),
            None => format!(
                "`--csv OUT` writes every figure, without running again what is kept in {}.",
                request.folder.display()
            ),
        }),
    ];
    let sections = [
        (!candidates.is_empty()).then(|| table.to_string()),
        Some(prose::wrapped("", &about.into_iter().flatten().collect::<Vec<_>>().join(" "))),
        prose::section("Failures", &sweep.reasons()),
        prose::section("Assumptions", &sweep.assumptions),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
