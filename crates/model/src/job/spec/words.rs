//! The keys of a job that are one of a few words.

use std::fmt;

use serde::Deserialize;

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
