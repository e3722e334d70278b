//! From keyword arguments to the library's requests.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::ValueEnum;
use fabricwright::{self as library, Cluster, Options, ReportFile, TrafficRequest};
use pyo3::PyErr;
use pyo3::exceptions::PyTypeError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Why a call has no result. It holds nothing of Python's, so the worker never needs the lock.
pub(crate) enum Refusal {
    Input(library::Error),
    Signature(String),
    Value(String),
}

type Result<T> = std::result::Result<T, Refusal>;

impl From<library::Error> for Refusal {
    fn from(error: library::Error) -> Self {
        Self::Input(error)
    }
}

impl From<Refusal> for PyErr {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Input(error) => crate::raise(error),
            Refusal::Signature(message) => PyTypeError::new_err(message),
            Refusal::Value(message) => crate::raise_plain(&message),
        }
    }
}

/// The arguments that no request has taken yet.
pub(crate) struct Arguments(Map<String, Value>);

impl Arguments {
    pub(crate) fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json).map(Self).map_err(|why| Refusal::Value(why.to_string()))
    }

    fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let value = self.0.remove(name).map(serde_json::from_value).transpose();
        value.map_err(|why| Refusal::Value(format!("argument `{name}`: {why}")))
    }

    fn required<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Refusal::Signature(format!("missing argument `{name}`")))
    }

    /// One of the words that the command's flag takes.
    fn choice<T: ValueEnum>(&mut self, name: &str) -> Result<Option<T>> {
        let words = T::value_variants().iter().filter_map(T::to_possible_value);
        let words: Vec<_> = words.map(|word| word.get_name().to_owned()).collect();
        let unknown =
            |_| Refusal::Value(format!("argument `{name}`: choose from {}", words.join(", ")));
        self.optional::<String>(name)?
            .map(|word| T::from_str(&word, false).map_err(unknown))
            .transpose()
    }

    fn report(&mut self) -> Result<Option<ReportFile>> {
        Ok(self.optional::<PathBuf>("report")?.map(ReportFile::new))
    }

    /// Refuses an argument that would have no effect, and otherwise runs `work`.
    fn answer<T: Serialize>(self, work: impl FnOnce() -> library::Result<T>) -> Result<String> {
        match self.0.keys().next() {
            Some(name) => Err(Refusal::Signature(format!("unexpected argument `{name}`"))),
            None => Ok(serde_json::to_string(&crate::output::versioned(work()?))
                .expect("a result is plain data")),
        }
    }
}

/// `$base`, with each of these fields for which there is an argument of the same name.
/// After `;` comes the field of a report.
macro_rules! fill {
    ($arguments:ident, $base:expr $(, $field:ident)* $(; $report:ident)?) => {{
        let mut filled = $base;
        $(if let Some(value) = $arguments.optional(stringify!($field))? {
            filled.$field = value;
        })*
        $(filled.$report = $arguments.report()?;)?
        filled
    }};
}

/// Runs the function `name`, and gives its JSON.
pub(crate) fn call(
    name: &str,
    cluster: Option<&Cluster>,
    mut given: Arguments,
    options: Options,
    stop: Arc<AtomicBool>,
) -> Result<String> {
    let options = &match name {
        "init" | "catalog" | "collect" | "validate" => options,
        "design" | "export" | "doctor" => fill!(given, options, fabrics),
        "tune" | "calibrate" => fill!(given, options, fabrics, seed, threads),
        _ => fill!(given, options, fabrics, seed, threads, engine),
    };
    match (name, cluster) {
        ("init", _) => {
            let request = fill!(given, library::InitRequest::default(), gpus, node);
            given.answer(|| library::init(&request))
        }
        ("catalog", _) => {
            let request = fill!(given, library::CatalogRequest::default(), only);
            given.answer(|| library::catalog(&request))
        }
        ("validate", _) => {
            let mut request = library::ValidateRequest::default();
            request.only = given.choice("only")?;
            given.answer(|| library::validate(&request, options))
        }
        ("collect", _) => {
            let request = collect(&mut given)?;
            given.answer(|| library::collect(&request))
        }
        ("doctor", _) => {
            let mut request = fill!(given, library::DoctorRequest::default(), paths; report);
            request.plan = cluster.cloned();
            given.answer(|| library::doctor(&request, options))
        }
        ("traffic", _) => {
            let request = traffic(cluster, &mut given)?;
            given.answer(|| library::traffic(&request, options))
        }
        ("compare", Some(cluster)) => {
            let request = fill!(given, library::CompareRequest::default(), seeds, search);
            let request = fill!(given, request, best_parallelism; report);
            given.answer(|| library::compare(cluster, &request, options))
        }
        ("design", Some(cluster)) => {
            let request = fill!(given, library::DesignRequest::default(), prices, grow_to, migrate);
            let request = fill!(given, request, csv, xlsx, cables, ibsim, graphviz; report);
            given.answer(|| library::design(cluster, &request, options))
        }
        ("collective", Some(cluster)) => {
            let request = library::CollectiveRequest::new(given.required("operation")?);
            let request =
                fill!(given, request, min_bytes, max_bytes, factor, gpus_per_node; report);
            given.answer(|| library::collective(cluster, &request, options))
        }
        ("train", Some(cluster)) => {
            let request = fill!(given, library::TrainRequest::default(), seeds; report);
            given.answer(|| library::train(cluster, &request, options))
        }
        ("replay", Some(cluster)) => {
            let trace: PathBuf = given.required("trace")?;
            let request = fill!(given, library::ReplayRequest::new(trace), ranks);
            given.answer(|| library::replay(cluster, &request, options))
        }
        ("infer", Some(cluster)) => {
            let request = fill!(given, library::InferRequest::default(), tokens);
            given.answer(|| library::infer(cluster, &request, options))
        }
        ("mpi", Some(cluster)) => {
            given.answer(|| library::mpi(cluster, &library::MpiRequest::default(), options))
        }
        ("tune", Some(cluster)) => {
            let mut request =
                fill!(given, library::TuneRequest::default(), budget, fan_in, max_p99_ratio);
            request.stop = stop;
            given.answer(|| library::tune(cluster, &request, options))
        }
        ("export", Some(cluster)) => {
            let targets: Vec<String> = given.required("targets")?;
            let folder: PathBuf = given.required("folder")?;
            let request = fill!(given, library::ExportRequest::new(&targets, folder), force);
            given.answer(|| library::export(cluster, &request, options))
        }
        ("accept_plan", Some(cluster)) => {
            let launcher = given.choice("launcher")?.unwrap_or_default();
            let request = fill!(given, library::AcceptRequest::default(), margin_percent);
            given.answer(|| library::accept_plan(cluster, launcher, &request, options))
        }
        ("accept_check", Some(cluster)) => {
            let paths: Vec<PathBuf> = given.required("paths")?;
            let request = fill!(given, library::AcceptRequest::default(), margin_percent);
            given.answer(|| library::accept_check(cluster, &paths, &request, options))
        }
        ("calibrate", Some(cluster)) => {
            let paths: Vec<PathBuf> = given.required("paths")?;
            given.answer(|| library::calibrate(cluster, &paths, options))
        }
        ("sweep", Some(cluster)) => {
            let request = sweep(&mut given)?;
            given.answer(|| library::sweep(cluster, &request, options))
        }
        ("sweep_batch", Some(cluster)) => {
            let request = sweep(&mut given)?;
            let text = || library::SweepBatch::new(cluster, &request, options)?.text();
            given.answer(|| Ok(serde_json::json!({ "text": text()? })))
        }
        _ => Err(Refusal::Signature(format!("`{name}` needs a cluster"))),
    }
}

fn collect(given: &mut Arguments) -> Result<library::CollectRequest> {
    let mut request = fill!(given, library::CollectRequest::default(), out, subnet, root);
    if let Some(seconds) = given.optional("interval_s")? {
        request.interval = Duration::try_from_secs_f64(seconds)
            .map_err(|why| Refusal::Value(format!("argument `interval_s`: {why}")))?;
    }
    Ok(request)
}

fn sweep(given: &mut Arguments) -> Result<library::SweepRequest> {
    let request = fill!(given, library::SweepRequest::default(), vary, seeds, measure, frontier);
    Ok(fill!(given, request, folder, on, tasks, sbatch, python, csv, jsonl; report))
}

fn traffic<'a>(cluster: Option<&'a Cluster>, given: &mut Arguments) -> Result<TrafficRequest<'a>> {
    let (pattern, flows) = (given.optional("pattern")?, given.optional::<PathBuf>("flows")?);
    let (ns3, htsim) =
        (given.optional::<PathBuf>("ns3")?, given.optional::<[PathBuf; 2]>("htsim")?);
    let request = match (cluster, pattern, flows, ns3, htsim) {
        (Some(cluster), Some(pattern), None, None, None) => {
            TrafficRequest::pattern(cluster, pattern)
        }
        (Some(cluster), None, Some(csv), None, None) => TrafficRequest::flows(cluster, csv),
        (None, None, None, Some(config), None) => TrafficRequest::ns3(config),
        (None, None, None, None, Some([matrix, tree])) => TrafficRequest::htsim(matrix, tree),
        _ => {
            let message =
                "give a cluster with `pattern` or `flows`, or else `ns3` or `htsim` alone";
            return Err(Refusal::Signature(message.to_owned()));
        }
    };
    let request = fill!(given, request, flow_bytes, fan_in, endpoints, start_unit_ns, until_ns);
    Ok(
        fill!(given, request, overrides, port_counters, series_csv, perfetto_trace, captures; report),
    )
}
