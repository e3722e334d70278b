//! Any flows, packet by packet: a pattern, a CSV file, or another simulator's input.

mod captures;
mod counters;
mod csv;
mod htsim;
mod ns3;
mod pattern;
mod peer;
mod report;
mod request;
mod result;
mod run;
mod series;
mod summary;
mod values;

use fabricwright_model::cluster::FabricSpec;
use fabricwright_model::fabric::Fabric;
use fabricwright_model::units::Duration;
use fabricwright_model::{self as model, Diagnostic};
use fabricwright_ops::export::Subject;
use fabricwright_sim::flows::{Endpoint, Flows};

pub(crate) use self::pattern::islands;
use self::peer::Peer;
use self::request::Source;
pub use self::request::{TrafficPattern, TrafficRequest};
pub use self::result::{
    FlowTime, FlowTimes, LinkLoad, PausedPort, Traffic, TrafficDeadlock, TrafficRun,
};
use crate::tally::Tally;
use crate::{Cluster, Engine, Error, Options, ReportFile, Result, fabrics, files};

/// Runs flows on the packet engine.
///
/// A deadlock or an unfinished flow is part of the answer, not an error.
///
/// ```
/// use fabricwright::{Cluster, Options, TrafficPattern, TrafficRequest, traffic};
///
/// let cluster = Cluster::parse("format = 1\n[cluster]\nnode = 'dgx-h100'\nnodes = 2", &[])?;
/// let mut request = TrafficRequest::pattern(&cluster, TrafficPattern::Incast);
/// request.fan_in = Some(4);
/// for run in traffic(&request, &Options::default())?.fabrics {
///     assert_eq!((run.flows.len(), run.status.as_str()), (4, "finished"));
/// }
/// # Ok::<(), fabricwright::Error>(())
/// ```
pub fn traffic(request: &TrafficRequest<'_>, options: &Options) -> Result<Traffic> {
    answer(request, options).map_err(|error| match request.cluster() {
        Some(cluster) => cluster.locate(error),
        None => Error::new(error),
    })
}

/// One fabric and the flows to run on it.
struct Scenario {
    fabric: Fabric,
    /// By the numbers that the flows use.
    endpoints: Vec<Endpoint>,
    flows: Flows,
    /// The time on the input's own clock at which the run begins.
    origin: Duration,
    until: Option<Duration>,
    warnings: Vec<String>,
}

impl Scenario {
    fn new(fabric: Fabric, endpoints: Vec<Endpoint>, flows: Flows) -> Self {
        Self { fabric, endpoints, flows, origin: Duration::ZERO, until: None, warnings: Vec::new() }
    }
}

/// Refuses a flow that no route or no partition allows. One that a fault cuts off is left to fail.
pub(crate) fn check_reach(
    fabric: &Fabric,
    endpoints: &[Endpoint],
    src: u32,
    dst: u32,
) -> model::Result<()> {
    let [src, dst] = [src, dst].map(|end| &endpoints[end as usize].nics);
    src.iter().zip(dst).try_for_each(|(&src, &dst)| fabric.check_pair(src, dst))
}

fn answer(request: &TrafficRequest<'_>, options: &Options) -> model::Result<Traffic> {
    if let Some((option, owner)) = request.misplaced() {
        let message = format!("{option} has an effect only with {owner}");
        return Err(Diagnostic::new(message).help("leave it out"));
    }
    if options.engine == Engine::Flow {
        return Err(Diagnostic::new("`traffic` runs on the packet engine alone")
            .help("leave --engine out; `collective` and `train` have the flow engine"));
    }
    let time = |what, nanos: f64| values::time(what, &nanos.to_string(), Some(Duration::nanos(1)));
    let until = request.until_ns.map(|nanos| time("the time limit", nanos)).transpose()?;
    let start_unit = request.start_unit_ns.map(|nanos| time("a unit", nanos)).transpose()?;
    request.report.as_ref().map(ReportFile::check).transpose()?;
    files::check_outputs(request.inputs(), request.outputs())?;
    let runs =
        request.cluster().map_or(Ok(1), |cluster| cluster.select(options).map(|all| all.len()))?;
    let tally = Tally::new(options.progress(), runs);
    let series = request.report.is_some()
        || request.series_csv.is_some()
        || request.perfetto_trace.is_some();
    request.captures.iter().try_for_each(|folder| captures::check_empty(folder))?;
    let run = |scenario: Scenario, threads, plan: Option<(&Cluster, &FabricSpec)>| {
        let detail = run::Detail { by_port: request.port_counters, series, threads };
        let scenario = Scenario { until: until.or(scenario.until), ..scenario };
        let (mut answer, series, report) =
            run::run(&scenario, detail, &tally.run(&scenario.fabric.name))?;
        if let Some((folder, (cluster, spec))) = request.captures.as_ref().zip(plan) {
            let plan = Subject { cluster: cluster.model(), spec, fabric: &scenario.fabric };
            let (folder, end) = (
                folder.join(captures::plain(&spec.name)),
                Duration::from_secs(answer.end_ns * 1e-9),
            );
            answer.warnings.extend(captures::write(&folder, &plan, &report, end)?);
        }
        Ok((answer, series))
    };
    let on_each =
        |cluster: &Cluster, scenario: &(dyn Fn(Fabric) -> model::Result<Scenario> + Sync)| {
            fabrics::each(cluster, options, |spec, engine| {
                run(
                    scenario(cluster.model().build(spec, options.seed)?)?,
                    engine.threads,
                    Some((cluster, spec)),
                )
            })
        };
    let alone = |scenario: Scenario| {
        let Scenario { fabric, endpoints, flows, .. } = &scenario;
        flows
            .list
            .iter()
            .try_for_each(|flow| check_reach(fabric, endpoints, flow.src, flow.dst))?;
        run(scenario, options.threads(), None).map(|run| (vec![run], Vec::new()))
    };
    let peer = Peer { overrides: &request.overrides, options };
    let (runs, skipped) = match &request.source {
        Source::Pattern(cluster, pattern) => {
            let nodes = cluster.model().machines.nodes;
            on_each(cluster, &|fabric| pattern::scenario(*pattern, request, nodes, fabric))?
        }
        Source::Flows(cluster, path) => {
            let file = files::read(path)?;
            on_each(cluster, &|fabric| csv::read(&file, fabric))?
        }
        Source::Ns3(config) => alone(ns3::read(config, &peer)?)?,
        Source::Htsim { matrix, topology } => {
            alone(htsim::read(matrix, topology, start_unit, &peer)?)?
        }
    };
    if let Some(path) = &request.series_csv {
        files::write(path, series::csv(&runs))?;
    }
    if let Some(path) = &request.perfetto_trace {
        files::write(path, series::perfetto(&runs))?;
    }
    if let Some(file) = &request.report {
        file.write(report::page(&runs, &skipped), request.cluster())?;
    }
    Ok(Traffic { fabrics: runs.into_iter().map(|(run, _)| run).collect(), skipped })
}
