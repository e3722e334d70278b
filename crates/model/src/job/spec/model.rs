//! `job.model`: a name, a path or a table.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, de};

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
