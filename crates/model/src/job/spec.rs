//! The `[job]` section as it is written. A key that is left out is chosen to suit the cluster.

use std::fmt;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, de};

use crate::units::Duration;

/// A training job. Every key is optional; what is chosen follows from the model and the cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct JobSpec {
    /// A name from `fabricwright catalog models`, the path of a Hugging Face `config.json`, or a
    /// table. By default chosen.
    pub model: Option<ModelSpec>,
    /// GPUs that split each layer's matrices (tensor parallelism). Data parallelism fills what
    /// `tp`, `cp` and `pp` leave. By default chosen.
    pub tp: Option<u32>,
    /// Pipeline stages. By default chosen.
    pub pp: Option<u32>,
    /// GPUs that split each sequence (context parallelism). By default chosen.
    pub cp: Option<u32>,
    /// GPUs that split a layer's experts, taken from the data-parallel ones, and if those are too
    /// few from `tp` and `cp` too. By default chosen.
    pub ep: Option<u32>,
    /// Slices of the model on each pipeline stage. Above 1 the schedule is interleaved. By default
    /// chosen.
    pub virtual_stages: Option<u32>,
    /// Whether tensor parallelism also splits the sequence between the matrices. By default on,
    /// except for `megatron-2022` with full recomputation.
    pub sequence_parallel: Option<bool>,
    /// The order of ranks, innermost first. `cp` and `ep` may be left out. By default
    /// `"tp-cp-ep-dp-pp"`.
    pub order: Option<Order>,
    /// `"packed"`; `"scattered"`, which shuffles whole NVLink domains by the seed; or a list of
    /// hosts' names or numbers in rank order, with Slurm's ranges: `"node[0-3,8]"`. By default
    /// `"packed"`.
    pub placement: Option<PlacementSpec>,
    /// What data-parallel ranks split between them. By default `"zero1"`.
    pub sharding: Option<Sharding>,
    /// What the backward pass computes again. By default chosen.
    pub recompute: Option<Recompute>,
    /// The number format of the matrix products. By default `"bf16"`.
    pub precision: Option<Precision>,
    /// Tokens in a sequence. By default the model's, or `8192`.
    pub sequence: Option<u32>,
    /// Sequences in a step. By default chosen.
    pub global_batch: Option<u32>,
    /// Sequences that a GPU works on at once. By default chosen.
    pub micro_batch: Option<u32>,
    /// Tokens in one training run. By default the model's, or `"15T"`.
    pub tokens: Option<Tokens>,
    /// Layers in each slice of the model, in the model's order: `pp` × `virtual_stages` numbers. By
    /// default even.
    pub stage_layers: Option<Vec<u32>>,
    /// The training software. By default chosen.
    pub software: Option<Software>,
    /// The kinds of parallelism whose traffic runs beside compute, such as `["dp", "pp"]`. By
    /// default the software's.
    pub overlap: Option<Vec<Axis>>,
    /// The tokens of an expert group's busiest GPU over the group's mean. By default `1`.
    pub expert_imbalance: Option<f64>,
    /// The busiest GPU's measured compute time per step, without traffic or waiting. By default
    /// modelled.
    pub compute_time: Option<Duration>,
    /// Hosts that compute more slowly than the rest. One that no job uses gets a note.
    #[serde(default)]
    pub stragglers: Vec<Straggler>,
    /// The nodes that the job takes. By default all that the other jobs leave.
    pub nodes: Option<u32>,
    /// Further jobs on the same fabric, each with the keys of `[job]`. Each needs `nodes` or a list
    /// of hosts.
    #[serde(default)]
    pub others: Vec<JobSpec>,
    /// Periodic checkpoints of the first job, over the fabric.
    pub checkpoint: Option<Checkpoint>,
}

/// Periodic checkpoints: every weight with its optimizer state, written once.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    /// The training time between two checkpoints.
    pub every: Duration,
    /// So many of the cluster's last nodes are the storage servers, and run no job.
    pub storage_nodes: u32,
    /// Whether training goes on during the write.
    #[serde(default)]
    pub background: bool,
    /// The traffic class that it is written in. By default that of the collectives.
    pub class: Option<String>,
}

/// A host that computes more slowly than the rest.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Straggler {
    /// Its name, or its number counted from 0.
    #[serde(deserialize_with = "crate::units::written")]
    #[cfg_attr(feature = "schema", schemars(extend("type" = ["string", "integer"])))]
    pub host: String,
    /// Its compute time over that of a healthy host.
    pub slowdown: f64,
}

/// A model as it is written.
#[derive(Clone, Debug, PartialEq)]
pub enum ModelSpec {
    /// A catalogue name or a path.
    Named(String),
    /// Its shape.
    Table(ModelTable),
}

/// The shape of a transformer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ModelTable {
    /// Transformer layers.
    pub layers: u32,
    /// Width of the residual stream.
    pub hidden: u32,
    /// Width of a dense feed-forward block. By default 4 × `hidden`.
    pub ffn: Option<u32>,
    /// Whether a feed-forward block has three matrices (SwiGLU) and not two. By default `true`,
    /// unless `ffn` is 4 × `hidden`.
    pub gated: Option<bool>,
    /// Attention heads. By default `hidden` / 128.
    pub heads: Option<u32>,
    /// Key and value heads. By default as `heads`.
    pub kv_heads: Option<u32>,
    /// Tokens in the vocabulary.
    pub vocab: u32,
    /// Routed experts in a layer.
    pub experts: Option<u32>,
    /// Experts that each token visits.
    pub top_k: Option<u32>,
    /// Width of an expert. By default as `ffn`.
    pub expert_ffn: Option<u32>,
    /// Width of the shared experts together, which every token visits. By default `0`.
    pub shared_ffn: Option<u32>,
    /// Layers at the start of a mixture of experts that have a dense block. By default `0`.
    pub dense_layers: Option<u32>,
    /// The most nodes that the router sends one token to.
    pub node_limit: Option<u32>,
    /// Width of a head. By default `hidden` / `heads`.
    pub head_dim: Option<u32>,
    /// Latent attention: the width to which keys and values are compressed.
    pub kv_rank: Option<u32>,
    /// Latent attention: the width to which queries are compressed, if they are.
    pub q_rank: Option<u32>,
    /// Latent attention: what position adds to the width of a query or key head.
    pub rope_dim: Option<u32>,
    /// Whether the output layer shares the embedding's weights. By default `false`.
    pub tied_embeddings: Option<bool>,
}

impl<'de> Deserialize<'de> for ModelSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrTable;
        impl<'de> de::Visitor<'de> for NameOrTable {
            type Value = ModelSpec;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a model's name, a path to a config.json, or a table")
            }
            fn visit_str<E>(self, name: &str) -> Result<ModelSpec, E> {
                Ok(ModelSpec::Named(name.to_owned()))
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<ModelSpec, A::Error> {
                ModelTable::deserialize(MapAccessDeserializer::new(map)).map(ModelSpec::Table)
            }
        }
        deserializer.deserialize_any(NameOrTable)
    }
}

/// Where a job's nodes are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum PlacementSpec {
    /// In the order of the cabling.
    #[default]
    Packed,
    /// In an order drawn from the seed.
    Scattered,
    /// On these hosts, in rank order: each a name, or a number counted from 0.
    Hosts(Vec<String>),
}

impl<'de> Deserialize<'de> for PlacementSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Host(#[serde(deserialize_with = "crate::units::written")] String);

        fn listed<E: de::Error>(
            items: impl IntoIterator<Item = String>,
        ) -> Result<PlacementSpec, E> {
            let mut hosts = Vec::new();
            for item in items {
                super::hostlist::expand(&item, &mut hosts).map_err(E::custom)?;
            }
            Ok(PlacementSpec::Hosts(hosts))
        }

        struct WordOrList;
        impl<'de> de::Visitor<'de> for WordOrList {
            type Value = PlacementSpec;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("\"packed\", \"scattered\" or a list of hosts")
            }
            fn visit_str<E: de::Error>(self, word: &str) -> Result<PlacementSpec, E> {
                match word {
                    "packed" => Ok(PlacementSpec::Packed),
                    "scattered" => Ok(PlacementSpec::Scattered),
                    _ if super::hostlist::is_list(word) => listed([word.to_owned()]),
                    _ => Err(E::unknown_variant(word, &["packed", "scattered"])),
                }
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<PlacementSpec, A::Error> {
                let hosts = Vec::<Host>::deserialize(SeqAccessDeserializer::new(list))?;
                listed(hosts.into_iter().map(|host| host.0))
            }
        }
        deserializer.deserialize_any(WordOrList)
    }
}

impl PlacementSpec {
    /// `packed`, `scattered` or `listed`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Packed => "packed",
            Self::Scattered => "scattered",
            Self::Hosts(_) => "listed",
        }
    }

    /// The nodes that it lists, or else `all`.
    pub fn nodes(&self, all: u32) -> u32 {
        if let Self::Hosts(hosts) = self { hosts.len() as u32 } else { all }
    }
}

/// Declares an enum that is written, and printed, as one of a few words.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)* })
            }
        }
    };
}

words!(
    /// What data-parallel ranks split between them.
    Sharding {
        /// Nothing: gradients are all-reduced.
        None = "none",
        /// The optimizer's state.
        Zero1 = "zero1",
        /// The optimizer's state, gradients and weights.
        Fsdp = "fsdp",
    }
);

words!(
    /// What the backward pass computes again instead of storing.
    Recompute {
        /// Nothing.
        None = "none",
        /// Norms, activation functions, and the expansion of latent attention.
        Light = "light",
        /// What the software calls so: attention in Megatron, every other product in PyTorch.
        Selective = "selective",
        /// Each layer's whole forward pass.
        Full = "full",
    }
);

words!(
    /// The number format of the matrix products.
    Precision {
        /// IEEE half precision.
        Fp16 = "fp16",
        /// Brain floating point.
        Bf16 = "bf16",
        /// 8 bits in the layers' linear maps, 16 elsewhere.
        Fp8 = "fp8",
    }
);

words!(
    /// A family of training software.
    Software {
        /// Megatron-Core with Transformer Engine: FlashAttention, traffic overlapped.
        MegatronCore = "megatron-core",
        /// Megatron-LM of 2021 and 2022: attention scores in memory, dropout, little overlap.
        Megatron2022 = "megatron-2022",
        /// PyTorch's own FSDP, as in torchtitan and llm-foundry, with FlashAttention.
        Pytorch = "pytorch",
    }
);

words!(
    /// A kind of parallelism.
    Axis {
        /// Tensor.
        Tensor = "tp",
        /// Context.
        Context = "cp",
        /// Expert.
        Expert = "ep",
        /// Data.
        Data = "dp",
        /// Pipeline.
        Pipeline = "pp",
    }
);

impl Axis {
    /// Every kind, in Megatron-LM's default order of ranks.
    pub const ALL: [Self; 5] =
        [Self::Tensor, Self::Context, Self::Expert, Self::Data, Self::Pipeline];
}

/// The kinds of parallelism from the innermost to the outermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order(pub [Axis; 5]);

impl Default for Order {
    fn default() -> Self {
        Self(Axis::ALL)
    }
}

impl FromStr for Order {
    type Err = String;

    /// `cp` may be left out, to follow `tp`, and `ep`, to lie just inside `dp`.
    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |why: String| format!("{why}: write an order like \"{}\"", Self::default());
        let mut axes = Vec::new();
        for word in text.split('-').map(str::trim) {
            let axis = Axis::ALL.into_iter().find(|axis| axis.to_string() == word);
            match axis.ok_or_else(|| refuse(format!("`{word}` is no kind of parallelism")))? {
                axis if axes.contains(&axis) => {
                    return Err(refuse(format!("`{word}` is repeated")));
                }
                axis => axes.push(axis),
            }
        }
        for (optional, beside, offset) in
            [(Axis::Context, Axis::Tensor, 1), (Axis::Expert, Axis::Data, 0)]
        {
            let place = axes.iter().position(|&axis| axis == beside);
            if let Some(place) = place.filter(|_| !axes.contains(&optional)) {
                axes.insert(place + offset, optional);
            }
        }
        axes.try_into().map(Self).map_err(|_| refuse("an order needs tp, dp and pp".to_owned()))
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map(|axis| axis.to_string()).join("-"))
    }
}

impl<'de> Deserialize<'de> for Order {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// A number of tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tokens(pub u64);

impl Tokens {
    const SUFFIXES: [(char, f64); 5] =
        [('T', 1e12), ('B', 1e9), ('G', 1e9), ('M', 1e6), ('K', 1e3)];
}

impl FromStr for Tokens {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.trim().to_ascii_uppercase();
        let scaled = (Self::SUFFIXES.iter())
            .find_map(|&(suffix, scale)| Some((upper.strip_suffix(suffix)?, scale)));
        let (number, scale) = scaled.unwrap_or((&upper, 1.0));
        let count = number.trim().parse::<f64>().map(|number| (number * scale).round());
        let count = count.ok().filter(|count| (1.0..=1e18).contains(count));
        count.map(|count| Self(count as u64)).ok_or_else(|| {
            format!("`{text}` is not a number of tokens: write it like \"15T\" or \"300B\"")
        })
    }
}

impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.0 as f64;
        match Self::SUFFIXES.iter().find(|(_, scale)| count >= *scale) {
            Some((suffix, scale)) => write!(f, "{}{suffix}", count / scale),
            None => write!(f, "{count}"),
        }
    }
}

impl<'de> Deserialize<'de> for Tokens {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::units::written(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_may_leave_out_context_and_experts() {
        assert_eq!("tp-pp-dp".parse::<Order>().unwrap().to_string(), "tp-cp-pp-ep-dp");
        assert!("tp-dp".parse::<Order>().is_err());
        assert!("tp-tp-dp-pp".parse::<Order>().unwrap_err().contains("repeated"));
    }

    #[test]
    fn tokens_take_the_usual_suffixes() {
        assert_eq!("15T".parse(), Ok(Tokens(15_000_000_000_000)));
        assert_eq!("1.5 b".parse(), Ok(Tokens(1_500_000_000)));
        for bad in ["0", "-1T", "nan", "1e30", "15TB"] {
            assert!(bad.parse::<Tokens>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_model_is_a_name_or_a_table_and_hosts_are_names_or_numbers() {
        let text = "model = { layers = 2, hidden = 8, vocab = 9 }\nplacement = [3, \"node1\"]";
        let job: JobSpec = toml::from_str(text).unwrap();
        assert!(matches!(job.model, Some(ModelSpec::Table(ModelTable { layers: 2, .. }))));
        assert_eq!(job.placement, Some(PlacementSpec::Hosts(vec!["3".into(), "node1".into()])));
    }
}
