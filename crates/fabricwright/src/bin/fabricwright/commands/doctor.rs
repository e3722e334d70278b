//! `fabricwright doctor`.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;

use fabricwright::{Diagnosis, DoctorRequest, Finding, Severity};
use fabricwright_model::figures::{grouped, listed};

use crate::flags::{Output, ReportFlag, Run, Select};
use crate::prose::{list, shortened, wrapped};
use crate::{Outcome, Verdict};

/// Lines of evidence that the text shows; the JSON has more.
const SHOWN_EVIDENCE: usize = 4;
/// Entries of a list that the text shows; the JSON has all.
const SHOWN_ENTRIES: usize = 20;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("of_plan").args(["set", "fabric", "seed"]).multiple(true).requires("plan")))]
pub(crate) struct Args {
    /// Files, folders or archives; in a folder, each sub-folder is one host [default: standard input, also `-`]
    #[arg(value_name = "PATH", required = std::io::stdin().is_terminal())]
    paths: Vec<PathBuf>,
    /// Hold the captures against this cluster file, and rank what differs by its cost in step time
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    output: Output,
}

pub(crate) fn run(args: Args) -> Outcome {
    let mut request = DoctorRequest::default();
    request.paths = if args.paths.is_empty() { vec!["-".into()] } else { args.paths };
    request.report = args.report.file();
    request.plan = args.plan.map(|file| args.select.load(&file)).transpose()?;
    let options = args.run.options(&args.select);
    let diagnosis = fabricwright::doctor(&request, &options)?;
    args.output.print(&diagnosis, text)?;
    Ok(if diagnosis.has_fault() { Verdict::Finding } else { Verdict::Clean })
}

fn text(diagnosis: &Diagnosis) -> String {
    let unread = diagnosis.files.iter().filter(|file| file.kinds.is_empty());
    let unread =
        unread.map(|file| format!("{}: {}", file.file, file.problems.join("; "))).collect();
    let lists = [("Not read", unread), ("Not checked", diagnosis.unchecked.clone())];
    let lists = lists
        .into_iter()
        .filter(|(_, entries)| !entries.is_empty())
        .map(|(heading, entries)| list(heading, &shortened(entries, SHOWN_ENTRIES)));
    let findings = diagnosis.findings.iter().map(finding);
    findings.chain(lists).chain([wrapped("", &tally(diagnosis))]).collect::<Vec<_>>().join("\n\n")
}

fn finding(finding: &Finding) -> String {
    let mut lines =
        vec![format!("{} [{}]", finding.severity, finding.rule), wrapped("  ", &finding.summary)];
    let evidence = finding.evidence.iter().take(SHOWN_EVIDENCE);
    lines.extend(evidence.map(|at| format!("    {}:{}: {}", at.file, at.line, at.text)));
    match &finding.causes[..] {
        [one] => lines.push(wrapped("  Cause: ", one)),
        causes => {
            lines.push("  Causes, likeliest first:".to_owned());
            lines.extend(
                (1..).zip(causes).map(|(rank, cause)| wrapped(&format!("    {rank}. "), cause)),
            );
        }
    }
    lines.push(wrapped("  Fix: ", &finding.fix));
    lines.join("\n")
}

fn tally(diagnosis: &Diagnosis) -> String {
    let some = |count: usize, what: &str| {
        format!("{} {what}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
    };
    let of = |severity: Severity| some(diagnosis.count(severity), &severity.to_string());
    let kinds: BTreeSet<_> = diagnosis.files.iter().flat_map(|file| &file.kinds).collect();
    let hosts = Some(diagnosis.hosts.len())
        .filter(|&count| count > 0)
        .map(|count| format!(" of {}", some(count, "host")));
    format!(
        "{} in {}{}: {}.{}",
        listed(&[Severity::Error, Severity::Warning, Severity::Note].map(of)),
        some(diagnosis.files.len() - diagnosis.unread.len(), "file"),
        hosts.unwrap_or_default(),
        listed(&kinds.into_iter().collect::<Vec<_>>()),
        if diagnosis.has_fault() { "" } else { " No fault shows in what was checked." },
    )
}
