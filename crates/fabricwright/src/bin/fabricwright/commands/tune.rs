//! `fabricwright tune`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use fabricwright::{TuneRequest, TunedFabric, Tuning, WorkloadResult};
use fabricwright_model::figures::{brief, digits, grouped, percent, time};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use crate::flags::{Input, Output, Run};
use crate::table::Table;
use crate::{Outcome, Verdict, output, prose};

const MILLION: u64 = 1_000_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
    /// Millions of packet events for each fabric, checks included; Ctrl-C gives the best so far
    #[arg(long, value_name = "MILLIONS", default_value_t = TuneRequest::default().budget / MILLION,
          value_parser = clap::value_parser!(u64).range(0..=MILLION))]
    budget: u64,
    /// Senders of the widest incast to expect
    #[arg(long, value_name = "N", default_value_t = TuneRequest::default().fan_in,
          value_parser = crate::flags::count::<usize>)]
    fan_in: usize,
    /// Let no workload's p99 rise above this many times its value with the file's settings
    #[arg(long, value_name = "RATIO")]
    max_p99_ratio: Option<f64>,
    /// Put the changes into the cluster file, keeping its comments
    #[arg(long, conflicts_with = "set")]
    write: bool,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    output: Output,
}

pub(crate) fn run(args: Args) -> Outcome {
    let mut request = TuneRequest::default();
    (request.budget, request.fan_in) = (args.budget * MILLION, args.fan_in);
    request.max_p99_ratio = args.max_p99_ratio;
    if let Err(why) = stop_on_interrupt(request.stop.clone()) {
        output::warn(format!("Ctrl-C will end the program without a result: {why}"));
    }
    let options = args.run.options(&args.input.select);
    let tuning = fabricwright::tune(&args.input.load()?, &request, &options)?;
    args.output.print(&tuning, text)?;
    let file = args.input.file.display();
    if args.write {
        let changed = tuning.write(&args.input.file)?;
        output::tell(format!("{file} is {}", if changed { "updated" } else { "unchanged" }));
    }
    let faulty = tuning.fabrics.iter().any(|fabric| !fabric.faults.is_empty());
    Ok(if faulty { Verdict::Finding } else { Verdict::Clean })
}

/// The first Ctrl-C sets `stop`. Another ends the program, but only after a moment: `timeout`
/// and job schedulers signal a process and its group at once.
fn stop_on_interrupt(stop: Arc<AtomicBool>) -> io::Result<()> {
    const MOMENT: Duration = Duration::from_millis(200);
    let impatient = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(SIGINT, impatient.clone())?;
    flag::register(SIGINT, stop.clone())?;
    thread::Builder::new().spawn(move || {
        while !stop.load(Ordering::Relaxed) {
            thread::sleep(MOMENT);
        }
        output::tell("checking the best so far; Ctrl-C again to give up");
        thread::sleep(MOMENT);
        impatient.store(true, Ordering::Relaxed);
    })?;
    Ok(())
}

fn text(tuning: &Tuning) -> String {
    let skipped: Vec<_> =
        tuning.skipped.iter().map(|at| format!("{}: {}", at.name, at.reason)).collect();
    let sections =
        tuning.fabrics.iter().flat_map(sections).chain([prose::section("Left out", &skipped)]);
    if tuning.fabrics.iter().all(|fabric| fabric.unseen.is_empty()) {
        return sections.flatten().collect::<Vec<_>>().join("\n\n");
    }
    prose::page(sections, &tuning.assumptions)
}

fn table<const N: usize>(
    title: &str,
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Option<String> {
    let (mut table, mut rows) = (Table::new(heading), rows.peekable());
    rows.peek()?;
    for row in rows {
        table.row(row);
    }
    Some(format!("{title}\n{table}"))
}

fn sections(fabric: &TunedFabric) -> [Option<String>; 8] {
    let faults: Vec<_> = fabric
        .faults
        .iter()
        .map(|f| format!("{}: {}. Fix: {}.", f.kind, f.summary, f.fix))
        .collect();
    let changes =
        fabric.changes.iter().map(|c| [c.key.clone(), c.before.to_string(), c.after.to_string()]);
    let derived =
        fabric.derived.iter().map(|d| [d.name.clone(), d.value.clone(), d.arithmetic.clone()]);
    let modes = fabric.modes.iter().map(|trial| {
        let victim = trial.victim_share.map_or("-".to_owned(), percent);
        [trial.mode.clone(), percent(trial.throughput_share), victim, grouped(trial.drops)]
    });
    let unseen = fabric.unseen.iter().map(|trial| {
        let both = |show: fn(&WorkloadResult) -> String| {
            format!("{} → {}", show(&trial.before), show(&trial.after))
        };
        [
            trial.workload.clone(),
            digits(trial.defaults.throughput_gbits_s),
            both(|at| digits(at.throughput_gbits_s)),
            both(|at| time(at.p99_us * 1e-6)),
            both(|at| {
                if at.pause_time_us > 0.0 { time(at.pause_time_us * 1e-6) } else { "0".to_owned() }
            }),
            both(|at| grouped(at.drops)),
        ]
    });
    let searched = format!(
        "Suits: {}. {} settings tried, in {} packet events",
        fabric.mode.as_deref().unwrap_or_default(),
        fabric.candidates,
        brief(fabric.packet_events as f64),
    );
    [
        Some(prose::wrapped("", &format!("{}: {}", fabric.name, fabric.summary))),
        prose::section("Faults", &faults),
        prose::section("Hard constraints that the file breaks", &fabric.broken_constraints),
        table("Changes (--write puts them into the file)", ["key", "before", "after"], changes),
        table(
            "Before → after, on three seeds and traffic that the search did not see",
            ["\nworkload", "defaults\nGb/s", "\nGb/s", "\np99", "\npaused", "\ndrops"],
            unseen,
        ),
        table(&searched, ["operation", "throughput", "victim", "drops"], modes),
        table("The search started from", ["figure", "value", "arithmetic"], derived),
        prose::section("Advice", &fabric.advice),
    ]
}
