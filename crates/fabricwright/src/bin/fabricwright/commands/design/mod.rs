//! `fabricwright design`.

mod change;
mod tables;

use std::path::PathBuf;

use fabricwright::{Design, DesignRequest, FabricDesign, ImportedFabric, TierCounts};
use fabricwright_model::figures::{grouped, listed, percent, usd};

use crate::flags::{Input, Output, ReportFlag};
use crate::prose::{self, wrapped};
use crate::{Outcome, Verdict, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    input: Input,
    /// Replace prices with your quotes: a table with the columns part and price
    #[arg(long, value_name = "CSV")]
    prices: Option<PathBuf>,
    /// Say what to buy now to grow to this many GPUs without moving a cable
    #[arg(long, value_name = "GPUS", value_parser = crate::flags::count::<u32>)]
    grow_to: Option<u32>,
    /// Say what a change from one fabric or preset to another keeps, buys and retunes
    #[arg(long, value_name = "FROM,TO", value_parser = pair)]
    migrate: Option<(String, String)>,
    /// Write the bill of materials as CSV
    #[arg(long, value_name = "OUT")]
    csv: Option<PathBuf>,
    /// Write it as a workbook whose totals are formulas
    #[arg(long, value_name = "OUT")]
    xlsx: Option<PathBuf>,
    /// Write the point-to-point cable list of one fabric as CSV
    #[arg(long, value_name = "OUT")]
    cables: Option<PathBuf>,
    /// Write one fabric as a net file, for ibsim and the real OpenSM
    #[arg(long, value_name = "OUT")]
    ibsim: Option<PathBuf>,
    /// Write one fabric for Graphviz's dot
    #[arg(long, value_name = "OUT")]
    graphviz: Option<PathBuf>,
    /// Also list every rack and cable tray
    #[arg(long)]
    racks: bool,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    output: Output,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [from, to] => Ok((from.to_owned(), to.to_owned())),
        _ => Err("name two fabrics, as in infiniband,roce-tuned"),
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    let cluster = args.input.load()?;
    let mut request = DesignRequest::default();
    (request.prices, request.grow_to, request.migrate) = (args.prices, args.grow_to, args.migrate);
    (request.csv, request.xlsx, request.cables) = (args.csv, args.xlsx, args.cables);
    (request.ibsim, request.graphviz) = (args.ibsim, args.graphviz);
    request.report = args.report.file();
    let design = fabricwright::design(&cluster, &request, &args.input.select.options())?;
    args.output.print(&design, |design| text(design, args.racks))?;
    design.warnings.iter().for_each(output::warn);
    for skipped in &design.skipped {
        output::warn(format_args!("{} is left out: {}", skipped.name, skipped.reason));
    }
    for (names, fabric) in distinct(&design) {
        fabric
            .warnings
            .iter()
            .for_each(|text| output::warn(format_args!("{}: {text}", listed(&names))));
    }
    Ok(Verdict::Clean)
}

/// Each design once, with the fabrics that share it.
fn distinct(design: &Design) -> Vec<(Vec<&str>, &FabricDesign)> {
    let mut groups: Vec<(Vec<_>, &FabricDesign)> = Vec::new();
    for fabric in &design.fabrics {
        let same =
            |other: &FabricDesign| (&other.bill, &other.floor) == (&fabric.bill, &fabric.floor);
        match groups.iter_mut().find(|(_, other)| same(other)) {
            Some((names, _)) => names.push(&*fabric.name),
            None => groups.push((vec![&*fabric.name], fabric)),
        }
    }
    groups
}

fn text(design: &Design, with_racks: bool) -> String {
    let Design { gpus, nodes, node, topology, .. } = design;
    let groups = distinct(design);
    let mut parts = vec![
        format!("{} GPUs in {} × {node}, {topology}", count(*gpus), count(*nodes)),
        tables::summary(&groups, design.assumptions.years).to_string(),
    ];
    if let Some(found) = &design.imported {
        parts.insert(1, imported(found));
    }
    for (names, fabric) in &groups {
        parts.push(wrapped("", &format!("Bill of materials for {}", listed(names))));
        parts.push(tables::bill(fabric).to_string());
        parts.push(tables::failures(fabric).to_string());
        parts.extend(prose::section("Notes", &fabric.notes));
        parts.extend(with_racks.then(|| tables::racks(fabric)));
        parts.extend(fabric.growth.as_ref().map(change::growth));
    }
    parts.extend(design.migration.as_ref().map(change::migration));
    parts.push(assumptions(design));
    parts.join("\n\n")
}

fn imported(found: &ImportedFabric) -> String {
    let text = format!(
        "Found {} hosts, {} aggregation nodes and {} forwarding tables. NICs per node: {}{}. The \
         floor plan and the prices are those of building it anew from the parts below.",
        count(found.hosts),
        count(found.aggregation_nodes),
        count(found.forwarding_tables),
        found.nics_per_node,
        if found.rail_aligned { ", each rail on leaves of its own" } else { "" },
    );
    wrapped("", &text)
}

fn assumptions(design: &Design) -> String {
    let cost = &design.assumptions;
    let text = format!(
        "Assumed: {} years, ${} per kWh at a PUE of {}, ${} per GPU hour, {} spares, {} support a \
         year, {} per engineer and year. A price that is not your quote is the middle of single-unit \
         listings or an estimate: `fabricwright catalog` gives its source and --prices replaces it.",
        cost.years,
        cost.power_usd_per_kwh,
        cost.pue,
        cost.gpu_hour_usd,
        percent(cost.spares),
        percent(cost.support_per_year),
        usd(cost.engineer_usd_per_year),
    );
    wrapped("", &text)
}

fn count(count: u32) -> String {
    grouped(count.into())
}

fn dollars(usd: f64) -> String {
    format!("${}", grouped(usd.round() as u64))
}

fn tiers(counts: &TierCounts) -> String {
    match [counts.leaf, counts.spine, counts.core].map(count) {
        [leaf, ..] if counts.total == counts.leaf => leaf,
        [leaf, spine, _] if counts.core == 0 => {
            format!("{leaf} + {spine} = {}", count(counts.total))
        }
        all => format!("{} = {}", all.join(" + "), count(counts.total)),
    }
}
