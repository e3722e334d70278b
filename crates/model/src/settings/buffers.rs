//! What a device does as its queues grow: mark, pause, withhold credits, trim or drop.

use serde::{Deserialize, Serialize};

use super::keyword::{or_auto, or_none};
use crate::units::{Bytes, Duration, Rate};

/// An Ethernet switch's packet memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    /// All of it. What headroom and reserves leave is the shared pool. By default the switch's.
    pub size: Bytes,
    /// Set aside for each port and lossless priority.
    pub reserve: Bytes,
    /// A lossless input may hold this multiple of the free pool before it is paused.
    pub lossless_alpha: f64,
    /// Whether `lossless_alpha` is for the slowest port and grows, up to 1, with a port's rate.
    pub alpha_follows_rate: bool,
    /// A lossy output queue may hold this multiple of the free pool before it drops.
    pub lossy_alpha: f64,
    /// A fixed limit on each lossy output queue as well, or `none`.
    #[serde(with = "or_none")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub queue_limit: Option<Bytes>,
}

impl Default for Buffer {
    fn default() -> Self {
        Self {
            // The catalogue's switch replaces this.
            size: Bytes::mib(64),
            // These two are the ns-3 RDMA model's (HPCC, SIGCOMM 2019).
            reserve: Bytes(4096),
            lossless_alpha: 0.125,
            alpha_follows_rate: false,
            // An estimate: one congested queue may take half of the pool.
            lossy_alpha: 1.0,
            queue_limit: None,
        }
    }
}

/// Priority flow control (IEEE 802.1Qbb).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Pfc {
    /// The lossless priorities. Empty switches PFC off.
    pub priorities: Vec<u8>,
    /// A fixed pause threshold per input, or `auto` for the buffer's dynamic one.
    #[serde(with = "or_auto")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub xoff: Option<Bytes>,
    /// How far below the pause threshold an input must fall to resume.
    pub xon_offset: Bytes,
    /// Room per input for what arrives after a pause, or `auto` to derive it from the cable.
    #[serde(with = "or_auto")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub headroom: Option<Bytes>,
    /// Makes `auto` headroom what the port carries in so many cable delays, as the ns-3 RDMA model
    /// does. 0 leaves it derived.
    pub headroom_in_delays: u8,
    /// A pause's length in units of 512 bit times, renewed halfway. 0 lasts until a resume.
    pub quanta: u16,
    /// A queue paused for this long is dropped, or `none`.
    #[serde(with = "or_none")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub watchdog: Option<Duration>,
    /// How long the watchdog goes on dropping.
    pub watchdog_restore: Duration,
}

impl Default for Pfc {
    fn default() -> Self {
        Self {
            priorities: vec![3],
            xoff: None,
            // An estimate: two full packets.
            xon_offset: Bytes(8192),
            headroom: None,
            headroom_in_delays: 0,
            quanta: u16::MAX,
            watchdog: None,
            // SONiC's default restoration time.
            watchdog_restore: Duration::millis(200),
        }
    }
}

/// Marking in the switches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Ecn {
    /// Whether switches mark at all. Choosing `ib-cc` turns it on.
    pub enabled: bool,
    /// The queue at which marking begins, or `auto` to derive it from the fabric.
    #[serde(with = "or_auto")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub kmin: Option<Bytes>,
    /// The queue above which every packet is marked, or `auto`.
    #[serde(with = "or_auto")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub kmax: Option<Bytes>,
    /// The chance of a mark at `kmax`.
    pub pmax: f64,
    /// When the queue is read.
    pub at: MarkingPoint,
    /// Other thresholds for ports of given rates.
    pub by_rate: Vec<RateCurve>,
}

impl Default for Ecn {
    /// The RoCE defaults of Cumulus Linux on Spectrum switches.
    fn default() -> Self {
        Self {
            enabled: true,
            kmin: Some(Bytes(150_000)),
            kmax: Some(Bytes(1_500_000)),
            pmax: 1.0,
            at: MarkingPoint::Dequeue,
            by_rate: Vec::new(),
        }
    }
}

/// When a switch decides on a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum MarkingPoint {
    /// As the packet joins its queue.
    Enqueue,
    /// As it leaves.
    Dequeue,
}

/// The marking thresholds of ports of one rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RateCurve {
    /// The ports' rate.
    pub rate: Rate,
    /// The queue at which marking begins.
    pub kmin: Bytes,
    /// The queue above which every packet is marked.
    pub kmax: Bytes,
    /// The chance of a mark at `kmax`.
    pub pmax: f64,
}

/// The marking thresholds of one port, with nothing left to derive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EcnCurve {
    /// The queue at which marking begins.
    pub kmin: Bytes,
    /// The queue above which every packet is marked.
    pub kmax: Bytes,
    /// The chance of a mark at `kmax`.
    pub pmax: f64,
}

/// Cutting a packet to its header instead of dropping it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Trimming {
    /// Whether a full lossy queue trims. Headers and acknowledgements then use the CNP priority.
    pub enabled: bool,
    /// The queue that counts as full, or `auto` for the fabric's bandwidth-delay product.
    #[serde(with = "or_auto")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub threshold: Option<Bytes>,
}

/// InfiniBand's link flow control.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Credits {
    /// The receive buffer of each port and virtual lane: at least `batch` and one packet.
    pub buffer: Bytes,
    /// Credits go back once this much has been freed.
    pub batch: Bytes,
}

impl Default for Credits {
    fn default() -> Self {
        // The buffer is the most that the 12-bit credit field allows: 2,048 blocks of 64 bytes.
        // The batch is an estimate.
        Self { buffer: Bytes::kib(128), batch: Bytes::kib(16) }
    }
}
