//! The sentences around the tables of simulated work.

use fabricwright::{JobSummary, Skipped};
use fabricwright_model::figures::{brief, grouped, listed, memory};

const WIDTH: usize = 100;

/// `text` in lines of at most 100 columns. The first starts with `lead`, the rest as far in.
pub(crate) fn wrapped(lead: &str, text: &str) -> String {
    let hanging = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&hanging)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

/// A heading with one item per line.
pub(crate) fn list(heading: &str, items: &[String]) -> String {
    let items = items.iter().map(|item| wrapped("- ", item));
    [heading.to_owned()].into_iter().chain(items).collect::<Vec<_>>().join("\n")
}

/// The first `shown` of `items`, and how many more the JSON has.
pub(crate) fn shortened(mut items: Vec<String>, shown: usize) -> Vec<String> {
    if let Some(more @ 2..) = items.len().checked_sub(shown) {
        items.truncate(shown);
        items.push(format!("{} more, which --json lists", grouped(more as u64)));
    }
    items
}

/// The sections that there are, and then the assumptions.
pub(crate) fn page(
    sections: impl IntoIterator<Item = Option<String>>,
    assumptions: &[String],
) -> String {
    let sections = sections.into_iter().flatten().chain([list("Assumptions", assumptions)]);
    sections.collect::<Vec<_>>().join("\n\n")
}

/// What was simulated.
pub(crate) fn jobs(first: &JobSummary, others: &[JobSummary]) -> String {
    let mut lines = vec![wrapped("", &job(first))];
    if !first.chosen.is_empty() {
        lines.push(wrapped("", &format!("Chosen to suit the cluster: {}.", listed(&first.chosen))));
    }
    let other = |(index, other)| wrapped("", &format!("job.others[{index}]: {}", job(other)));
    lines.extend(others.iter().enumerate().map(other));
    lines.join("\n")
}

fn job(job: &JobSummary) -> String {
    let ways = [("tp", job.tp), ("cp", job.cp), ("dp", job.dp), ("pp", job.pp)];
    let ways = ways.iter().filter(|(name, ways)| *ways > 1 || *name != "cp");
    let ways: Vec<_> = ways.map(|(name, ways)| format!("{name} {ways}")).collect();
    let settings = [
        Some(ways.join(" × ")),
        (job.ep > 1).then(|| format!("ep {}", job.ep)),
        (job.virtual_stages > 1).then(|| format!("{} virtual stages", job.virtual_stages)),
        Some(format!("{}, sharding {}, recompute {}", job.precision, job.sharding, job.recompute)),
        Some(job.software.clone()),
    ];
    format!(
        "{} ({} weights) on {} GPUs in {} × {}, {}; {} tokens a run\n{}\n\
         {} sequences of {} a step, {} at a time; {} of a GPU's {}",
        job.model,
        brief(job.parameters),
        grouped(job.gpus.into()),
        grouped(job.nodes.into()),
        job.node,
        job.placement,
        brief(job.tokens as f64),
        settings.into_iter().flatten().collect::<Vec<_>>().join(", "),
        grouped(job.global_batch.into()),
        grouped(job.sequence.into()),
        job.micro_batch,
        memory(job.memory_bytes as f64),
        memory(job.gpu_memory_bytes as f64),
    )
}

/// Each fabric's failure and notes, with fabrics that share one named together.
pub(crate) fn notes<'a>(
    fabrics: impl Iterator<Item = (&'a String, &'a Option<String>, &'a Vec<String>)>,
    skipped: &'a [Skipped],
) -> Option<String> {
    let lines = fabricwright::notes(fabrics, skipped);
    (!lines.is_empty()).then(|| list("Notes", &lines))
}
