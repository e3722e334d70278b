//! What `traffic` is asked.

use std::path::PathBuf;

use fabricwright_model::{Diagnostic, Result};

use crate::{Cluster, Engine, Options, ReportFile, files};

/// Who sends to whom. An endpoint is a NIC, and those of one node never send to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TrafficPattern {
    /// Senders spread over the cluster all send to endpoint 0.
    Incast,
    /// Each endpoint sends to one and receives from one, at random.
    Permutation,
    /// Each endpoint sends to a random one, so that some receive from several.
    Uniform,
    /// Each endpoint sends along its rail to the next node.
    Ring,
    /// Each endpoint sends along its rail to the node half of the cluster away.
    Bisection,
    /// Each endpoint sends to every other at once.
    AllToAll,
}

#[derive(Clone, Debug)]
pub(super) enum Source<'a> {
    Pattern(&'a Cluster, TrafficPattern),
    Flows(&'a Cluster, PathBuf),
    Ns3(PathBuf),
    Htsim { matrix: PathBuf, topology: PathBuf },
}

/// Which flows to run, on what, and what to keep. A field that does not apply is refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrafficRequest<'a> {
    pub(super) source: Source<'a>,
    /// For a pattern, the payload of each flow. The default is 1 MiB.
    pub flow_bytes: Option<u64>,
    /// For an incast, the number of senders. The default is 64, or all if there are fewer.
    pub fan_in: Option<usize>,
    /// For a pattern, how many endpoints take part, from the first. The default is all.
    pub endpoints: Option<usize>,
    /// For htsim's files, what a bare `start` counts. The default is a microsecond.
    pub start_unit_ns: Option<f64>,
    /// For a peer's files, `KEY=VALUE`s with the keys of a `[fabrics.NAME]` table.
    pub overrides: Vec<String>,
    /// The simulated time at which to stop.
    pub until_ns: Option<f64>,
    /// Whether to give the counters of each port.
    pub port_counters: bool,
    /// Where to write time series of the worst ports, as CSV.
    pub series_csv: Option<PathBuf>,
    /// Where to write them and the slowest flows as a trace for Perfetto.
    pub perfetto_trace: Option<PathBuf>,
    /// An empty or new folder for each fabric's counters and settings, as real tools print them.
    pub captures: Option<PathBuf>,
    /// Where to write the report.
    pub report: Option<ReportFile>,
}

impl<'a> TrafficRequest<'a> {
    /// A standard pattern on a cluster's fabrics.
    pub fn pattern(cluster: &'a Cluster, pattern: TrafficPattern) -> Self {
        Self::of(Source::Pattern(cluster, pattern))
    }

    /// The flows of a CSV file on a cluster's fabrics.
    pub fn flows(cluster: &'a Cluster, csv: impl Into<PathBuf>) -> Self {
        Self::of(Source::Flows(cluster, csv.into()))
    }

    /// The run that a configuration file of the ns-3 RDMA model describes.
    pub fn ns3(config: impl Into<PathBuf>) -> Self {
        Self::of(Source::Ns3(config.into()))
    }

    /// The flows of htsim's `.cm` file on the tree of its `.topo` file.
    pub fn htsim(matrix: impl Into<PathBuf>, topology: impl Into<PathBuf>) -> Self {
        Self::of(Source::Htsim { matrix: matrix.into(), topology: topology.into() })
    }

    fn of(source: Source<'a>) -> Self {
        Self {
            source,
            flow_bytes: None,
            fan_in: None,
            endpoints: None,
            start_unit_ns: None,
            overrides: Vec::new(),
            until_ns: None,
            port_counters: false,
            series_csv: None,
            perfetto_trace: None,
            captures: None,
            report: None,
        }
    }

    pub(super) fn cluster(&self) -> Option<&'a Cluster> {
        match self.source {
            Source::Pattern(cluster, _) | Source::Flows(cluster, _) => Some(cluster),
            Source::Ns3(_) | Source::Htsim { .. } => None,
        }
    }

    /// Refuses, before any long work, options that have no effect and files that cannot be written.
    pub(super) fn check(&self, options: &Options) -> Result<()> {
        if let Some((option, owner)) = self.misplaced() {
            let message = format!("{option} has an effect only with {owner}");
            return Err(Diagnostic::new(message).help("leave it out"));
        }
        if options.engine == Engine::Flow {
            return Err(Diagnostic::new("`traffic` runs on the packet engine alone")
                .help("leave --engine out; `collective` and `train` have the flow engine"));
        }
        self.report.iter().try_for_each(ReportFile::check)?;
        files::check_outputs(self.inputs(), self.outputs())?;
        self.captures.iter().try_for_each(|folder| super::captures::check_empty(folder))
    }

    /// The files that it reads.
    fn inputs(&self) -> Vec<PathBuf> {
        match &self.source {
            Source::Pattern(cluster, _) => cluster.files().collect(),
            Source::Flows(cluster, csv) => cluster.files().chain([csv.clone()]).collect(),
            Source::Ns3(config) => super::ns3::files_of(config),
            Source::Htsim { matrix, topology } => vec![matrix.clone(), topology.clone()],
        }
    }

    /// The files that it writes.
    pub(super) fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        let report = self.report.iter().map(|file| &file.path);
        self.series_csv.iter().chain(&self.perfetto_trace).chain(report)
    }

    /// The first option that is set and would have no effect, and what it belongs to.
    fn misplaced(&self) -> Option<(&'static str, &'static str)> {
        let pattern = matches!(self.source, Source::Pattern(..));
        let incast = matches!(self.source, Source::Pattern(_, TrafficPattern::Incast));
        let htsim = matches!(self.source, Source::Htsim { .. });
        let peer = htsim || matches!(self.source, Source::Ns3(_));
        let options = [
            (self.flow_bytes.is_some() && !pattern, ("--size", "--pattern")),
            (self.endpoints.is_some() && !pattern, ("--endpoints", "--pattern")),
            (self.fan_in.is_some() && !incast, ("--fan-in", "--pattern incast")),
            (self.start_unit_ns.is_some() && !htsim, ("--start-unit", "--htsim")),
            (self.captures.is_some() && peer, ("--captures", "a cluster file")),
            (!self.overrides.is_empty() && !peer, ("`overrides`", "a peer's files")),
        ];
        options.into_iter().find_map(|(misplaced, names)| misplaced.then_some(names))
    }
}
