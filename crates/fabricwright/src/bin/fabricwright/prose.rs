//! The sentences around the tables of simulated work.

use fabricwright::{JobSummary, Skipped};
use fabricwright_model::figures::{brief, grouped, listed, memory};

const WIDTH: usize = 100;

/// `text` in lines of 100 columns. The first starts with `lead`, the rest as far in. What stands
/// between backticks stays on one line, so that it can be copied.
pub(crate) fn wrapped(lead: &str, text: &str) -> String {
    const NO_BREAK: &str = "\u{a0}";
    let hanging = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&hanging)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let mut parts: Vec<_> = text.split('`').map(str::to_owned).collect();
    let closed = parts.len() - 1;
    parts[..closed]
        .iter_mut()
        .skip(1)
        .step_by(2)
        .for_each(|code| *code = code.replace(' ', NO_BREAK));
    textwrap::fill(&parts.join("`"), options).replace(NO_BREAK, " ")
}

/// A heading with one item per line.
pub(crate) fn list(heading: &str, items: &[String]) -> String {
    let items = items.iter().map(|item| wrapped("- ", item));
    [heading.to_owned()].into_iter().chain(items).collect::<Vec<_>>().join("\n")
}

/// The same, unless there are no items.
pub(crate) fn section(heading: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| list(heading, items))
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
    section("Notes", &fabricwright::notes(fabrics, skipped))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_stays_on_one_line() {
        let filler = "x".repeat(90);
        let text = wrapped("", &format!("{filler} `--set job.tp=4` then"));
        assert_eq!(text, format!("{filler}\n`--set job.tp=4` then"));
    }
}
