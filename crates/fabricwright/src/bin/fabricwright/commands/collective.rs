//! `collective`: what nccl-tests would print.

use fabricwright::{Collective, CollectiveRequest, CollectiveRun, Operation, collective};
use fabricwright_model::figures::listed;

use crate::flags::{EngineFlag, Input, Output, ReportFlag, Run};
use crate::table::Table;
use crate::{Outcome, Verdict, output, prose};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The operation
    #[arg(value_name = "OP", ignore_case = true)]
    operation: Operation,
    #[command(flatten)]
    input: Input,
    /// The first size; K, M and G are powers of 1,024 [default: 8]
    #[arg(short = 'b', long = "minbytes", value_name = "SIZE", value_parser = size)]
    min_bytes: Option<u64>,
    /// The last size [default: 8G]
    #[arg(short = 'e', long = "maxbytes", value_name = "SIZE", value_parser = size)]
    max_bytes: Option<u64>,
    /// The factor from one size to the next
    #[arg(short = 'f', long = "stepfactor", value_name = "N", default_value_t = 2)]
    factor: u64,
    /// GPUs of each node that take part [default: all]
    #[arg(short = 'g', long = "gpus-per-node", alias = "ngpus", value_name = "N")]
    gpus_per_node: Option<u32>,
    #[command(flatten)]
    engine: EngineFlag,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    repeats: Repeats,
}

/// How nccl-tests steadies a measurement. They are read so that its command line can be pasted.
#[derive(clap::Args)]
#[command(next_help_heading = "Of nccl-tests, with no effect on a prediction")]
struct Repeats {
    /// Timed iterations
    #[arg(short = 'n', long, value_name = "N")]
    iters: Option<u32>,
    /// Iterations before those
    #[arg(short = 'w', long = "warmup_iters", value_name = "N")]
    warmup_iters: Option<u32>,
    /// Iterations that check the data
    #[arg(short = 'c', long, value_name = "N")]
    check: Option<u32>,
}

impl Repeats {
    fn warn(&self) {
        let flags = [("-n", self.iters), ("-w", self.warmup_iters), ("-c", self.check)];
        let given: Vec<_> = flags.iter().filter(|at| at.1.is_some()).map(|at| at.0).collect();
        if !given.is_empty() {
            let given = listed(&given);
            output::warn(format!("ignoring {given}: the prediction is of one warmed-up operation"));
        }
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    args.repeats.warn();
    let mut request = CollectiveRequest::new(args.operation);
    // A size that is given moves the default of the other out of its way.
    request.min_bytes =
        args.min_bytes.unwrap_or(request.min_bytes.min(args.max_bytes.unwrap_or(u64::MAX)));
    request.max_bytes = args.max_bytes.unwrap_or(request.max_bytes.max(request.min_bytes));
    request.report = args.report.file();
    request.factor = args.factor;
    request.gpus_per_node = args.gpus_per_node;
    let mut options = args.run.options(&args.input.select);
    options.engine = args.engine.engine;
    let result = collective(&args.input.load()?, &request, &options)?;
    args.output.print(&result, text)?;
    Ok(Verdict::of(result.fabrics.iter().map(|fabric| &fabric.failure)))
}

/// A size as nccl-tests reads it. `KiB`, `MiB` and so on mean the same as its single letters.
fn size(text: &str) -> Result<u64, String> {
    // nccl-tests reads `2GB` as `2G`. `2Gb` would be bits, and stays refused.
    let text = text.trim();
    let short = text.strip_suffix('B').filter(|rest| rest.ends_with(['k', 'K', 'M', 'G', 'T']));
    let text = short.unwrap_or(text).to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit.strip_suffix("IB").unwrap_or(unit) {
        "" | "B" => Some(0),
        letter => ["K", "M", "G", "T"].iter().position(|known| *known == letter).map(|at| at + 1),
    };
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => {
            Ok((number * (1u64 << (10 * power)) as f64) as u64)
        }
        _ => {
            Err("write bytes, or a number with K, M or G for powers of 1,024, as in 128M"
                .to_owned())
        }
    }
}

fn text(result: &Collective) -> String {
    let tables = result.fabrics.iter().map(|fabric| table(&result.operation, fabric));
    let notes = result.fabrics.iter().map(|fabric| (&fabric.name, &fabric.failure, &fabric.notes));
    tables.chain(prose::notes(notes, &result.skipped)).collect::<Vec<_>>().join("\n\n")
}

fn table(operation: &str, fabric: &CollectiveRun) -> String {
    let mut table = Table::new([
        "size\n(B)",
        "time\n(us)",
        "algbw\n(GB/s)",
        "busbw\n(GB/s)",
        "algorithm",
        "basis",
    ]);
    for row in &fabric.rows {
        let figures = [row.time_us, row.algbw_gbytes_s, row.busbw_gbytes_s];
        let [time, algbw, busbw] = figures.map(|figure| format!("{figure:.2}"));
        table.row([&row.bytes.to_string(), &time, &algbw, &busbw, &row.algorithm, &row.basis]);
    }
    let CollectiveRun { name, ranks, nodes, rows, .. } = fabric;
    let plural = if *nodes == 1 { "" } else { "s" };
    let mut lines =
        vec![format!("{name}: {operation} over {ranks} GPUs on {nodes} node{plural}\n\n{table}\n")];
    if !rows.is_empty() {
        let mean = rows.iter().map(|row| row.busbw_gbytes_s).sum::<f64>() / rows.len() as f64;
        lines.push(format!("Avg bus bandwidth: {mean:.2} GB/s"));
    }
    lines.join("\n")
}
