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
mod scenario;
mod series;
mod summary;
mod values;

use fabricwright_model as model;
use fabricwright_model::fabric::Fabric;
use fabricwright_model::units::Duration;
use fabricwright_ops::export::Subject;

pub(crate) use self::pattern::islands;
use self::peer::Peer;
use self::request::Source;
pub use self::request::{TrafficPattern, TrafficRequest};
pub use self::result::{
    FlowTime, FlowTimes, LinkLoad, PausedPort, Traffic, TrafficDeadlock, TrafficRun,
};
use self::scenario::Scenario;
pub(crate) use self::scenario::check_reach;
use self::series::Series;
use crate::tally::Tally;
use crate::{Cluster, Error, Options, Result, Skipped, fabrics, files};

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

fn answer(request: &TrafficRequest<'_>, options: &Options) -> model::Result<Traffic> {
    request.check(options)?;
    let time = |what, nanos: f64| values::time(what, &nanos.to_string(), Some(Duration::nanos(1)));
    let until = request.until_ns.map(|nanos| time("the time limit", nanos)).transpose()?;
    let start_unit = request.start_unit_ns.map(|nanos| time("a unit", nanos)).transpose()?;
    let (runner, peer) =
        (Runner { request, options, until }, Peer { overrides: &request.overrides, options });
    let (runs, skipped) = match &request.source {
        Source::Pattern(cluster, pattern) => {
            let nodes = cluster.model().machines.nodes;
            runner.on_each(cluster, |fabric| pattern::scenario(*pattern, request, nodes, fabric))?
        }
        Source::Flows(cluster, path) => {
            let file = files::read(path)?;
            runner.on_each(cluster, |fabric| csv::read(&file, fabric))?
        }
        Source::Ns3(config) => runner.alone(ns3::read(config, &peer)?)?,
        Source::Htsim { matrix, topology } => {
            runner.alone(htsim::read(matrix, topology, start_unit, &peer)?)?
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

/// Runs scenarios as a request asks.
struct Runner<'a> {
    request: &'a TrafficRequest<'a>,
    options: &'a Options,
    until: Option<Duration>,
}

type Runs = (Vec<(TrafficRun, Series)>, Vec<Skipped>);

impl Runner<'_> {
    /// The `scenario` of each of the cluster's fabrics, with its captures.
    fn on_each(
        &self,
        cluster: &Cluster,
        scenario: impl Fn(Fabric) -> model::Result<Scenario> + Sync,
    ) -> model::Result<Runs> {
        let tally = Tally::new(self.options.progress(), cluster.select(self.options)?.len());
        fabrics::each(cluster, self.options, |spec, engine| {
            let scenario = scenario(cluster.model().build(spec, self.options.seed)?)?;
            let (mut answer, series, report) =
                run::run(&scenario, self.detail(engine.threads), &tally.run(&spec.name))?;
            if let Some(folder) = &self.request.captures {
                let plan = Subject { cluster: cluster.model(), spec, fabric: &scenario.fabric };
                let folder = folder.join(captures::plain(&spec.name));
                let end = Duration::from_secs(answer.end_ns * 1e-9);
                answer.warnings.extend(captures::write(&folder, &plan, &report, end)?);
            }
            Ok((answer, series))
        })
    }

    /// A peer's scenario, whose flows no reader has held against its routes.
    fn alone(&self, scenario: Scenario) -> model::Result<Runs> {
        let Scenario { fabric, endpoints, flows, .. } = &scenario;
        flows
            .list
            .iter()
            .try_for_each(|flow| check_reach(fabric, endpoints, flow.src, flow.dst))?;
        let detail = self.detail(self.options.threads());
        let (answer, series, _) = run::run(&scenario, detail, self.options.progress())?;
        Ok((vec![(answer, series)], Vec::new()))
    }

    fn detail(&self, threads: usize) -> run::Detail {
        // Every file that a run can write shows its series.
        let series = self.request.outputs().next().is_some();
        run::Detail { by_port: self.request.port_counters, series, threads, until: self.until }
    }
}
