//! `traffic`: any flows, packet by packet.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::ArgGroup;
use fabricwright::{Traffic, TrafficPattern, TrafficRequest, TrafficRun};
use fabricwright_model::units::{Bytes, Duration};
use fabricwright_model::{figures, numbers};

use crate::flags::{EngineFlag, Output, ReportFlag, Run, Select};
use crate::table::Table;
use crate::{Outcome, Verdict, output};

/// Rows in a table of links or ports.
const WORST: usize = 5;
/// A run of so few flows lists them all, and no list of flows is longer.
const FEW_FLOWS: usize = 16;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("source").required(true).args(["pattern", "flows", "ns3", "htsim"])))]
pub(crate) struct Args {
    /// The cluster file, for --pattern and --flows
    #[arg(conflicts_with_all = ["ns3", "htsim"])]
    file: Option<PathBuf>,
    /// Run a standard pattern among the cluster's NICs
    #[arg(long, value_enum, requires = "file")]
    pattern: Option<TrafficPattern>,
    /// The size of each flow of a pattern, such as 4MB or 256KiB [default: 1MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    size: Option<u64>,
    /// The senders of an incast [default: 64, or all if there are fewer]
    #[arg(long, value_name = "N", alias = "senders", value_parser = crate::flags::count::<usize>)]
    fan_in: Option<usize>,
    /// Keep a pattern to the first N NICs
    #[arg(long, value_name = "N", value_parser = crate::flags::count::<usize>)]
    endpoints: Option<usize>,
    /// Run the flows of a table with the columns src, dst, bytes and optionally start, class
    #[arg(long, value_name = "CSV", requires = "file")]
    flows: Option<PathBuf>,
    /// Run a configuration of the ns-3 RDMA model
    #[arg(long, value_name = "CONFIG")]
    ns3: Option<PathBuf>,
    /// Run a traffic matrix of htsim, as htsim_roce or with --fabric ultra-ethernet as htsim_uec
    #[arg(long, value_name = "CM", requires = "topo")]
    htsim: Option<PathBuf>,
    /// The topology for --htsim
    #[arg(long, value_name = "TOPO", conflicts_with_all = ["pattern", "flows", "ns3"])]
    topo: Option<PathBuf>,
    /// What `start` counts in a traffic matrix: ps, ns, us, ms or s [default: us]
    #[arg(long, value_name = "UNIT", value_parser = |unit: &str| nanos(&format!("1{unit}")))]
    start_unit: Option<f64>,
    /// Stop at this simulated time, such as 10ms
    #[arg(long, value_name = "TIME", value_parser = nanos)]
    until: Option<f64>,
    /// Give the counters of each port too
    #[arg(long)]
    counters: bool,
    /// Write queue depth, utilization, mark rate, pause time and incast depth over time
    #[arg(long, value_name = "OUT.csv")]
    series: Option<PathBuf>,
    /// Write those and the slowest flows as a trace for Perfetto
    #[arg(long, value_name = "OUT.json")]
    perfetto: Option<PathBuf>,
    /// Write each fabric's counters and settings as real tools print them, for `doctor`
    #[arg(long, value_name = "DIR")]
    captures: Option<PathBuf>,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    engine: EngineFlag,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    output: Output,
}

pub(super) fn size(text: &str) -> Result<u64, String> {
    numbers::whole(text).map_or_else(|| text.parse().map(|bytes: Bytes| bytes.0), Ok)
}

fn nanos(text: &str) -> Result<f64, String> {
    text.parse().map(Duration::as_nanos)
}

pub(crate) fn run(args: Args) -> Outcome {
    let cluster = args.file.as_ref().map(|file| args.select.load(file)).transpose()?;
    let mut options = args.run.options(&args.select);
    options.engine = args.engine.engine;
    let mut request =
        match (&cluster, args.pattern, args.flows, args.ns3, args.htsim.zip(args.topo)) {
            (Some(cluster), Some(pattern), ..) => TrafficRequest::pattern(cluster, pattern),
            (Some(cluster), _, Some(csv), ..) => TrafficRequest::flows(cluster, csv),
            (.., Some(config), _) => TrafficRequest::ns3(config),
            (.., Some((matrix, topology))) => TrafficRequest::htsim(matrix, topology),
            _ => unreachable!("the parser requires one whole source"),
        };
    if cluster.is_none() {
        request.overrides = args.select.set;
    }
    (request.flow_bytes, request.fan_in, request.endpoints) =
        (args.size, args.fan_in, args.endpoints);
    (request.start_unit_ns, request.until_ns) = (args.start_unit, args.until);
    (request.series_csv, request.perfetto_trace) = (args.series, args.perfetto);
    (request.port_counters, request.captures) = (args.counters, args.captures);
    request.report = args.report.file();

    let traffic = fabricwright::traffic(&request, &options)?;
    warn(&traffic.fabrics);
    for skipped in &traffic.skipped {
        output::warn(format_args!("{} is left out: {}", skipped.name, skipped.reason));
    }
    args.output.print(&traffic, text)?;
    let finished = traffic.fabrics.iter().all(|run| run.unfinished.is_empty());
    Ok(if finished { Verdict::Clean } else { Verdict::Finding })
}

/// Gives each warning once, with its fabrics unless it holds for all.
fn warn(runs: &[TrafficRun]) {
    for warning in runs.iter().flat_map(|run| &run.warnings).collect::<BTreeSet<_>>() {
        let warned = runs.iter().filter(|run| run.warnings.contains(warning));
        match warned.map(|run| run.name.as_str()).collect::<Vec<_>>() {
            names if names.len() == runs.len() => output::warn(warning),
            names => output::warn(format_args!("{}: {warning}", names.join(", "))),
        }
    }
}

fn micros(nanos: f64) -> String {
    format!("{:.3}", nanos / 1e3)
}

fn kilobytes(bytes: u64) -> String {
    format!("{:.1}", bytes as f64 / 1e3)
}

fn text(traffic: &Traffic) -> String {
    let mut table = Table::new([
        "fabric",
        "flows\ndone",
        "p50\nus",
        "p99\nus",
        "p99.9\nus",
        "slowest\nus",
        "pause\nframes",
        "marks",
        "drops",
        "peak queue\nkB",
    ]);
    for run in &traffic.fabrics {
        let done = format!("{}/{}", run.flows.len() - run.unfinished.len(), run.flows.len());
        let times = run.fct.as_ref().map(|fct| [fct.p50_ns, fct.p99_ns, fct.p999_ns, fct.max_ns]);
        let times = times.map_or(["-"; 4].map(String::from), |times| times.map(micros));
        let counts = [run.pause_frames, run.ecn_marks, run.drops].map(|count| count.to_string());
        let cells = [run.name.clone(), done].into_iter().chain(times).chain(counts);
        table.row(cells.chain([kilobytes(run.peak_queue_bytes)]));
    }
    let mut parts = vec![
        "Flow completion times from the packet engine, over the flows that finished.".to_owned(),
        table.to_string(),
    ];
    let alone = traffic.fabrics.len() == 1;
    for run in traffic.fabrics.iter().filter(|run| alone || wants_detail(run)) {
        parts.push(format!("{}: {}", run.name, ending(run)));
        parts.extend([flows(run), links(run), paused(run), counters(run)].into_iter().flatten());
    }
    if !alone {
        parts.push(
            "Add --fabric NAME for one fabric's hottest links, pauses and counters.".to_owned(),
        );
    }
    parts.join("\n\n")
}

fn wants_detail(run: &TrafficRun) -> bool {
    !run.unfinished.is_empty() || !run.port_counters.is_empty()
}

fn ending(run: &TrafficRun) -> String {
    let (end, left) = (figures::time(run.end_ns / 1e9), run.unfinished.len());
    let share = format!("{left} of {} flows", run.flows.len());
    let mut text = match (&run.deadlock, run.status.as_str()) {
        (Some(deadlock), _) => format!(
            "{} {}, found at {end} with {share} unfinished. Each port waits \
             on the next:\n  {} -> {}",
            if deadlock.kind == "credit-loop" {
                "credit loop on lane"
            } else {
                "PFC deadlock on priority"
            },
            deadlock.priority,
            deadlock.cycle.join(" -> "),
            deadlock.cycle.first().map_or("", String::as_str),
        ),
        _ if left == 0 => format!("the last flow finished at {:.3} us.", run.end_ns / 1e3),
        (_, "time-limit") => format!("{share} had not finished at the time limit of {end}."),
        _ => format!("{share} had not finished, and nothing moved, at {end}."),
    };
    let failed = run.flows.iter().filter(|flow| flow.out_of_retries).count();
    if failed > 0 {
        text +=
            &format!("\n  out of retries, which verbs reports as completion status 12: {failed}");
    }
    for (cause, drops) in &run.drops_by_cause {
        text += &format!("\n  dropped, {cause}: {drops}");
    }
    text
}

fn titled(title: &str, table: &Table) -> String {
    format!("{title}\n{table}")
}

/// Every flow of a small run; of a large one, the first that did not finish.
fn flows(run: &TrafficRun) -> Option<String> {
    let (title, listed) = match run.unfinished.len() {
        _ if run.flows.len() <= FEW_FLOWS => ("Flows".to_owned(), (0..run.flows.len()).collect()),
        0 => return None,
        1..=FEW_FLOWS => ("Unfinished flows".to_owned(), run.unfinished.clone()),
        left => (
            format!("The first {FEW_FLOWS} of {left} unfinished flows (--json lists them all)"),
            run.unfinished[..FEW_FLOWS].to_vec(),
        ),
    };
    let mut table = Table::new(["src", "dst", "class", "bytes", "acked", "start us", "time us"]);
    for flow in listed.into_iter().map(|index| &run.flows[index]) {
        table.row([
            flow.src.to_string(),
            flow.dst.to_string(),
            flow.class.clone(),
            flow.bytes.to_string(),
            flow.acked_bytes.to_string(),
            flow.start_ns.map_or("not started".to_owned(), micros),
            flow.fct_ns
                .map_or(if flow.out_of_retries { "failed" } else { "unfinished" }.into(), micros),
        ]);
    }
    Some(titled(&title, &table))
}

fn links(run: &TrafficRun) -> Option<String> {
    let mut table = Table::new(["from", "to", "busy", "peak queue kB", "marks", "drops"]);
    for link in run.hottest_links.iter().take(WORST) {
        table.row([
            link.from.clone(),
            link.to.clone(),
            format!("{:.0}%", link.utilization * 100.0),
            kilobytes(link.peak_queue_bytes),
            link.ecn_marks.to_string(),
            link.drops.to_string(),
        ]);
    }
    (!run.hottest_links.is_empty()).then(|| titled("Hottest links", &table))
}

fn paused(run: &TrafficRun) -> Option<String> {
    let mut table = Table::new(["port", "held by", "pause frames", "for us"]);
    for port in run.paused.iter().take(WORST) {
        table.row([&port.port, &port.by, &port.pause_frames.to_string(), &micros(port.paused_ns)]);
    }
    (!run.paused.is_empty()).then(|| titled("Held longest by pauses or a lack of credits", &table))
}

fn counters(run: &TrafficRun) -> Option<String> {
    let mut table = Table::new(["port", "counter", "count"]);
    let ports = run.port_counters.iter().map(|(port, counters)| (port.as_str(), counters));
    for (port, counters) in [("all", &run.counters)].into_iter().chain(ports) {
        for (name, count) in counters.iter().filter(|(_, count)| **count > 0) {
            table.row([port, name, &count.to_string()]);
        }
    }
    run.counters.values().any(|count| *count > 0).then(|| titled("Counters that rose", &table))
}
