//! The parameters of each congestion control.

use serde::{Deserialize, Serialize};

use super::keyword::{or_auto, or_none};
use crate::units::{Bytes, Duration, Rate};

/// What slows a sender down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum CongestionControl {
    /// Only the link's own flow control.
    None,
    /// On Ethernet: ECN marks, CNPs and a rate per queue pair.
    Dcqcn,
    /// InfiniBand's FECN, BECN and table of injection delays.
    IbCc,
    /// Ultra Ethernet's window, driven by marks and delay.
    Nscc,
}

/// DCQCN, under the names and with the defaults of ConnectX NICs (`mlxconfig`, `ecn/roce_rp`).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Dcqcn {
    /// The period of alpha's update.
    pub dce_tcp_rtt: Duration,
    /// The part of alpha that each update keeps, in 1,024ths.
    pub dce_tcp_g: f64,
    /// Alpha at the first CNP, in 1,024ths.
    pub initial_alpha_value: u16,
    /// The least time between two cuts.
    pub rate_reduce_monitor_period: Duration,
    /// A cut takes alpha, in 1,024ths, over 2 to this power off the rate.
    pub rpg_gd: u8,
    /// The percentage of the rate that one cut leaves at least.
    pub rpg_min_dec_fac: u8,
    /// The rate to drop to at the first CNP, or `none`.
    #[serde(with = "or_none")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub rate_to_set_on_first_cnp: Option<Rate>,
    /// Whether every cut lowers the target rate.
    pub clamp_tgt_rate: bool,
    /// Whether a cut lowers it after a timed increase, as it does after one by bytes.
    pub clamp_tgt_rate_after_time_inc: bool,
    /// The time between increases.
    pub rpg_time_reset: Duration,
    /// The data between increases, in units of 64 bytes. 0 switches the byte counter off.
    pub rpg_byte_reset: u32,
    /// Increases of fast recovery before the target rate rises.
    pub rpg_threshold: u32,
    /// The target's additive step.
    pub rpg_ai_rate: Rate,
    /// The target's hyper step.
    pub rpg_hai_rate: Rate,
    /// The lowest rate.
    pub rpg_min_rate: Rate,
    /// The least time between CNPs for one queue pair.
    pub min_time_between_cnps: Duration,
    /// The DSCP of CNPs and of trimmed headers.
    pub cnp_dscp: u8,
    /// The priority of CNPs where devices trust PCP.
    pub cnp_802p_prio: u8,
    /// Whether the receiver flags its acknowledgement instead of sending a CNP.
    pub notify_in_ack: bool,
    /// Whether an increase shortens the gap that a sender is already waiting out.
    pub increase_shortens_gap: bool,
}

impl Default for Dcqcn {
    fn default() -> Self {
        Self {
            dce_tcp_rtt: Duration::micros(1),
            dce_tcp_g: 1019.0,
            initial_alpha_value: 1023,
            rate_reduce_monitor_period: Duration::micros(4),
            rpg_gd: 11,
            rpg_min_dec_fac: 50,
            rate_to_set_on_first_cnp: None,
            clamp_tgt_rate: false,
            clamp_tgt_rate_after_time_inc: true,
            rpg_time_reset: Duration::micros(300),
            rpg_byte_reset: 32767,
            rpg_threshold: 1,
            rpg_ai_rate: Rate::mbps(5),
            rpg_hai_rate: Rate::mbps(50),
            rpg_min_rate: Rate::mbps(1),
            min_time_between_cnps: Duration::micros(4),
            cnp_dscp: 48,
            cnp_802p_prio: 6,
            notify_in_ack: false,
            increase_shortens_gap: true,
        }
    }
}

/// InfiniBand congestion control (IBA annex A10), with a table whose delays grow linearly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct IbCc {
    /// How far each BECN moves a queue pair up the table.
    pub ccti_increase: u16,
    /// The table's last entry.
    pub ccti_limit: u16,
    /// The time between steps back down.
    pub ccti_timer: Duration,
    /// The gap that each entry adds after a packet, in packet times.
    pub cct_step: f64,
}

impl Default for IbCc {
    /// Estimates: the standard leaves all four to the operator.
    fn default() -> Self {
        Self { ccti_increase: 1, ccti_limit: 127, ccti_timer: Duration::micros(10), cct_step: 0.25 }
    }
}

/// Ultra Ethernet's network-signalled congestion control.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Nscc {
    /// The queueing delay that senders aim for, or `auto` to derive it from the round trip.
    #[serde(with = "or_auto")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub target_delay: Option<Duration>,
    /// The largest window, or `auto` for 1.5 bandwidth-delay products.
    #[serde(with = "or_auto")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub max_window: Option<Bytes>,
}
