//! Design, price and simulate the InfiniBand or RoCEv2 network of a GPU cluster.
//!
//! Each command of the `fabricwright` program is one function here. Most take a [`Cluster`], a
//! request of their own and the shared [`Options`], and return plain data that serialises to the
//! command's JSON.
//!
//! ```
//! let text = "format = 1\n[cluster]\nnode = 'dgx-h100'\nnodes = 4";
//! let cluster = fabricwright::Cluster::parse(text, &["cluster.nodes=256"])?;
//! assert_eq!(cluster.gpus(), 2048);
//! # Ok::<(), fabricwright::Error>(())
//! ```

mod accept;
mod calibrate;
mod captures;
mod catalog;
mod cluster;
mod collect;
mod collective;
mod compare;
mod design;
mod doctor;
mod error;
mod export;
mod fabrics;
mod files;
mod infer;
mod init;
mod lines;
mod measured;
mod mpi;
mod options;
mod replay;
mod report;
mod sweep;
mod tally;
mod traffic;
mod train;
mod tune;
mod validate;

pub use accept::{
    AcceptRequest, Acceptance, AcceptancePlan, AcceptanceTest, Launcher, Suspect, TestResult,
    Verdict, accept_check, accept_plan,
};
pub use calibrate::{CalibratedConstant, CalibratedRun, Calibration, calibrate};
pub use captures::{CaptureFile, Evidence};
pub use catalog::{Catalog, CatalogEntry, CatalogRequest, CatalogValue, catalog};
pub use cluster::Cluster;
pub use collect::{CollectRequest, Collection, collect};
pub use collective::{
    Collective, CollectiveRequest, CollectiveRow, CollectiveRun, Operation, collective,
};
pub use compare::{
    BreakEven, ChecklistItem, CompareRequest, ComparedFabric, Comparison, Gap, MechanismShare,
    Mistake, ProbeSummary, Recommendation, Search, Sensitivity, Variant, compare,
};
pub use design::{
    BillLine, CostAssumptions, Design, DesignRequest, FabricDesign, FailureImpact, FloorPlan,
    Growth, ImportedFabric, LinkCounts, MigratedPart, Migration, OwnershipCost, Pathway, Rack,
    TierCounts, design,
};
pub use doctor::{Diagnosis, DoctorRequest, Finding, Severity, StepCost, doctor};
pub use error::{Error, Result};
pub use export::{Export, ExportRequest, ExportedTarget, FabricExport, export};
pub use fabrics::{Skipped, notes};
#[cfg(feature = "cli")]
pub use files::defer_signals_while_writing;
pub use files::write_files;
pub use infer::{FabricServing, InferRequest, Served, infer};
pub use init::{InitRequest, Starter, init};
pub use mpi::{FabricIteration, Iterations, MpiRequest, mpi};
pub use options::{Engine, Options};
pub use replay::{FabricReplay, Replay, ReplayRequest, ReplayedOperation, replay};
pub use report::ReportFile;
pub use sweep::{
    Frontier, FrontierPoint, Measure, Runner, Sweep, SweepBatch, SweepFailure, SweepRequest, sweep,
};
pub use traffic::{
    FlowTime, FlowTimes, LinkLoad, PausedPort, Traffic, TrafficDeadlock, TrafficPattern,
    TrafficRequest, TrafficRun, traffic,
};
pub use train::{
    BasisShare, CheckpointCost, Culprit, FabricTraining, JobSlowdown, JobSummary, StepBreakdown,
    TrainRequest, Training, train,
};
pub use tune::{
    DerivedValue, ModeTrial, SettingChange, TuneRequest, TunedFabric, Tuning, TuningFault,
    TuningVerdict, WorkloadResult, WorkloadTrial, tune,
};
pub use validate::{
    FittedConstant, Measurements, PredictedPoint, PredictedRun, Score, ValidateRequest, Validation,
    refit, validate,
};
