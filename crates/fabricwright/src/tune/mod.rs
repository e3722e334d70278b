//! `tune`: ECN, PFC and DCQCN settings for one fabric and its job, proved on the packet engine.

mod derive;
mod faults;
mod infiniband;
mod knobs;
mod probes;
mod result;
mod roce;
mod search;
mod verdict;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fabricwright_model::cluster::FabricSpec;
use fabricwright_model::settings::{CongestionControl, LinkLayer};
use fabricwright_model::{self as model, Diagnostic};
pub use result::{
    DerivedValue, ModeTrial, SettingChange, TunedFabric, Tuning, TuningFault, TuningVerdict,
    WorkloadResult, WorkloadTrial,
};

use crate::{Cluster, Engine, Error, Options, Result, Skipped, fabrics, train};

/// What is tuned in a file that lists no fabrics.
const USUAL: [&str; 2] = ["infiniband-static", "roce-ecmp"];

/// What to ask of [`tune`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TuneRequest {
    /// The packet events to spend on each fabric. The first look at the derived settings and the
    /// final check are paid from it first, and are made even if it is too small for them.
    pub budget: u64,
    /// The senders of the widest incast to expect, as far as the cluster has them.
    pub fan_in: usize,
    /// The most that a workload's p99 may become, over that with the file's settings. At least 1.
    pub max_p99_ratio: Option<f64>,
    /// Once this is true the search ends, and the best so far is checked and returned.
    pub stop: Arc<AtomicBool>,
}

impl Default for TuneRequest {
    fn default() -> Self {
        Self { budget: 400_000_000, fan_in: 32, max_p99_ratio: None, stop: Arc::default() }
    }
}

/// Searches the settings of each RoCE fabric, and advises on each InfiniBand fabric.
///
/// A fault that no setting mends is part of the answer, not an error.
pub fn tune(cluster: &Cluster, request: &TuneRequest, options: &Options) -> Result<Tuning> {
    run(cluster, request, options).map_err(|error| cluster.locate(error))
}

impl Tuning {
    /// Puts the changes into the cluster file at `path`, whole or not at all, and keeps its
    /// comments. Says whether there were any.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<bool> {
        write::update(path.as_ref(), &self.fabrics).map_err(Error::new)
    }
}

fn run(cluster: &Cluster, request: &TuneRequest, options: &Options) -> model::Result<Tuning> {
    if options.engine == Engine::Flow {
        return Err(Diagnostic::new("`tune` runs on the packet engine alone"));
    }
    if !(2..=4096).contains(&request.fan_in) {
        let message = format!("an incast cannot have {} senders", request.fan_in);
        return Err(Diagnostic::new(message).help("choose a --fan-in from 2 to 4096"));
    }
    if let Some(ratio) = request.max_p99_ratio.filter(|ratio| !(1.0..=1e6).contains(ratio)) {
        let message = format!("a p99 cannot be held to {ratio} times its value");
        return Err(Diagnostic::new(message).help("choose a --max-p99-ratio from 1 to 1000000"));
    }
    let mut specs = cluster.select(options)?;
    if options.fabrics.is_empty() && !cluster.lists_fabrics() {
        specs.retain(|spec| USUAL.contains(&spec.name.as_str()) || cluster.overrides(&spec.key()));
    }
    // A cluster too small for any model of the catalogue can still be tuned.
    let jobs = train::jobs(cluster)
        .or_else(|e| if cluster.has_job() { Err(e) } else { Ok(Vec::new()) })?;
    let pool = fabrics::pool(options.threads())?;
    let mut tuning =
        Tuning { fabrics: Vec::new(), skipped: Vec::new(), assumptions: roce::assumptions() };
    for spec in &specs {
        if let Some(reason) = out_of_reach(spec) {
            tuning.skipped.push(Skipped { name: spec.name.clone(), reason: reason.to_owned() });
            continue;
        }
        let task = roce::Task { cluster: cluster.model(), spec, jobs: &jobs, request, options };
        tuning.fabrics.push(pool.install(|| match spec.settings.link_layer {
            LinkLayer::Ethernet => roce::tune(task),
            LinkLayer::Infiniband => infiniband::advise(task),
        })?);
    }
    match (tuning.fabrics.is_empty(), tuning.skipped.first()) {
        (true, Some(Skipped { name, reason })) => {
            Err(Diagnostic::new(format!("cannot tune `{name}`: {reason}"))
                .help("choose a RoCE fabric"))
        }
        _ => Ok(tuning),
    }
}

fn out_of_reach(spec: &FabricSpec) -> Option<&'static str> {
    let settings = &spec.settings;
    (settings.congestion_control == CongestionControl::Nscc || settings.trimming.enabled)
        .then_some("Ultra Ethernet's congestion control and trimming are not searched")
}
