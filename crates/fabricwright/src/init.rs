//! `init`: a commented cluster file to start from.

use fabricwright_model::catalog::nodes::NODES;
use fabricwright_model::cluster::{FabricSpec, Machines};
use fabricwright_model::cost::CostSpec;
use fabricwright_model::diagnostic::respelt;
use fabricwright_model::job::Job;
use fabricwright_model::settings::LinkLayer;
use fabricwright_model::{self as model, Diagnostic};
use serde::Serialize;

use crate::{Cluster, Error, Result};

/// The cluster to describe.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InitRequest {
    /// GPUs, rounded up to whole nodes. The default is 2,048.
    pub gpus: u32,
    /// A node of the catalogue. The default is `dgx-h100`.
    pub node: String,
}

impl Default for InitRequest {
    fn default() -> Self {
        Self { gpus: 2048, node: "dgx-h100".to_owned() }
    }
}

/// A cluster file that works as it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Starter {
    /// The file.
    pub text: String,
    /// The GPUs that it has.
    pub gpus: u32,
}

/// Writes a commented cluster file, with a job and switches that suit its size.
pub fn init(request: &InitRequest) -> Result<Starter> {
    // There is no file yet for a key to point into.
    starter(request).map_err(|error| Error::new(error.without_key()))
}

fn starter(InitRequest { gpus, node }: &InitRequest) -> model::Result<Starter> {
    let node = respelt(node, NODES.names());
    let one = Machines::of(node, 1)?;
    Diagnostic::check_range("gpus", *gpus, 1..=model::cluster::MOST_GPUS)?;
    let nodes = gpus.div_ceil(one.gpus_per_node);
    let bare = format!("format = 1\ncluster = {{ node = '{node}', nodes = {nodes} }}");
    let cluster = Cluster::parse(&bare, &[]).expect("the node and its count have been checked");
    let machines = &cluster.model().machines;
    let job = Job::resolve(&cluster.model().job, machines, &|key, path| cluster.read(key, path))?;
    let sections = [head(machines), fabrics(cluster.model())?, job_section(&job), cost()];
    Ok(Starter { text: sections.join("\n"), gpus: machines.gpus() })
}

fn head(machines: &Machines) -> String {
    let Machines { node, nodes, gpus_per_node, nics_per_node, nic_speed, nvlink_domain, .. } =
        machines;
    let (gpus, format) = (machines.gpus(), model::cluster::FORMAT);
    format!(
        r#"# A cluster of {gpus} GPUs. Next: `fabricwright compare` or `fabricwright design`, on this file.
# A key that is commented out shows its default. `--set KEY=VALUE` overrides any key for one run.
# For an editor: save `fabricwright schema` as a file, and make `#:schema ./THAT.json` the first line.
format = {format}

[cluster]
# `fabricwright catalog nodes` lists the others.
node = "{node}"
nodes = {nodes}
# gpus_per_node = {gpus_per_node}
# nics_per_node = {nics_per_node}
# Quantities carry units: Gb/s is bits, and GB/s is bytes.
# nic_speed = "{nic_speed}"
# GPUs that share NVLink:
# nvlink_domain = {nvlink_domain}

[topology]
# Or "fat-tree", "rail-only", "multi-plane", …
kind = "rail-optimized"
# 2 gives a leaf half as much bandwidth to the spines as to its hosts.
oversubscription = 1
"#
    )
}

/// Lists the presets only if the usual switch of some is too small for this cluster.
fn fabrics(cluster: &model::cluster::Cluster) -> model::Result<String> {
    let infiniband = cluster.switch_that_fits(LinkLayer::Infiniband)?;
    let ethernet = cluster.switch_that_fits(LinkLayer::Ethernet)?;
    let needed = |fabric: &FabricSpec| match fabric.settings.link_layer {
        LinkLayer::Infiniband => infiniband,
        LinkLayer::Ethernet => ethernet,
    };
    if cluster.fabrics.iter().all(|fabric| fabric.switch.name == needed(fabric)) {
        return Ok(
            r#"# With no [fabrics], every preset is compared (`fabricwright catalog presets`).
# To choose your own, give each a table. It can override any setting of its preset:
#   [fabrics.ib]
#   preset = "infiniband"
#
#   [fabrics.ethernet]
#   preset = "roce-tuned"
#   switch = "tomahawk5"
#   queue_pairs = 8
"#
            .to_owned(),
        );
    }
    let tables = cluster.fabrics.iter().map(|fabric| {
        format!(
            "\n[fabrics.{0}]\npreset = \"{0}\"\nswitch = \"{1}\"\n",
            fabric.name,
            needed(fabric)
        )
    });
    let why =
        "# Every preset, on switches with enough ports to join this many NICs in three tiers.";
    Ok(format!("{why}{}", tables.collect::<String>()))
}

fn job_section(job: &Job) -> String {
    let Job { virtual_stages, sharding, recompute, precision, sequence, .. } = job;
    let Job { global_batch, micro_batch, tokens, .. } = job;
    let (model, tp, pp) = (&job.model.name, job.layout.tp, job.layout.pp);
    format!(
        r#"[job]
# A name from `fabricwright catalog models`, or the path of a Hugging Face config.json.
model = "{model}"
# Or "scattered" over the cluster, or a list of hosts.
placement = "packed"
# The rest is chosen to suit the model and the cluster. Data parallelism fills what tp and pp leave.
# tp = {tp}
# pp = {pp}
# virtual_stages = {virtual_stages}
# sharding = "{sharding}"
# recompute = "{recompute}"
# precision = "{precision}"
# sequence = {sequence}
# global_batch = {global_batch}
# micro_batch = {micro_batch}
# The length of one training run:
# tokens = "{tokens}"
"#
    )
}

fn cost() -> String {
    let CostSpec { gpu_hour_usd, years, power_usd_per_kwh, pue, .. } = CostSpec::default();
    format!(
        "# Assumptions: put in your own.
[cost]
# Everything but the network.
gpu_hour_usd = {gpu_hour_usd:.2}
years = {years}
power_usd_per_kwh = {power_usd_per_kwh:.2}
pue = {pue}
"
    )
}
