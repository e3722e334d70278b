//! One direction of a link: when a packet that leaves now arrives, and in what state.

use std::collections::VecDeque;

use fabricwright_model::fabric::{Fabric, LinkChange};
use fabricwright_model::graph::PortId;
use fabricwright_model::random::Random;
use fabricwright_model::units::{Bytes, Duration, Rate};

use super::agenda::{Moment, NEVER, Post};
use super::frame::{DAMAGED, Kind, Packet};
use super::report::PortCounters;

/// Bits below the point in a time per byte. What is left over carries to the next packet.
const FRACTION: u32 = 16;

/// A port's place among the partitions.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Address {
    pub(super) partition: u32,
    pub(super) port: u16,
}

/// The time that bytes take at one rate, without a division per packet.
#[derive(Clone, Copy, Debug)]
pub(super) struct ByteTime(u64);

impl ByteTime {
    pub(super) fn new(rate: Rate) -> Self {
        // The cap, at about 30 kb/s, keeps the largest packet's product within 64 bits.
        Self(rate.time_for(Bytes(1 << FRACTION)).0.min(1 << 44))
    }

    #[inline]
    pub(super) fn of(self, bytes: u64) -> Duration {
        Duration(((u128::from(self.0) * u128::from(bytes)) >> FRACTION) as u64)
    }
}

/// Rounds a time down to a multiple of `tick`.
#[inline]
pub(super) fn round_down(time: Duration, tick: Duration) -> Duration {
    if tick.0 > 1 { Duration(time.0 - time.0 % tick.0) } else { time }
}

#[derive(Debug)]
pub(super) struct Wire {
    /// When the last packet will have left.
    pub(super) free_at: Duration,
    pub(super) byte_time: ByteTime,
    /// The cable and the receiver's pipeline.
    latency: Duration,
    /// How long the receiver waits for a packet's header, if it need not wait for the rest.
    header_time: Duration,
    peer: Address,
    carry: u16,
    pub(super) up: bool,
    /// Data packets sent, and all others.
    packets: [u64; 2],
    bytes: u64,
    flaws: Option<Box<Flaws>>,
}

/// What sets a link apart from a perfect one.
#[derive(Debug)]
struct Flaws {
    tick: Duration,
    to_come: VecDeque<LinkChange>,
    healthy: (Rate, Duration),
    /// The logarithms of the chances that a byte, and that a packet, comes through.
    survival: (f64, f64),
    random: Random,
}

impl Wire {
    pub(super) fn new(
        fabric: &Fabric,
        port: PortId,
        peer: Address,
        changes: &[LinkChange],
    ) -> Self {
        let (rate, tick) = (fabric.graph.port(port).rate, fabric.settings.wire.tick);
        let header_time = fabric.bytes_awaited(port).map_or(NEVER, |bytes| rate.time_for(bytes));
        let flaws = (!changes.is_empty() || tick.0 > 1).then(|| Flaws {
            tick,
            to_come: changes.iter().copied().collect(),
            healthy: (rate, header_time),
            survival: (0.0, 0.0),
            random: Random::new(fabric.seed, "link errors", port.0.into()),
        });
        Self {
            free_at: Duration::ZERO,
            byte_time: ByteTime::new(rate),
            latency: fabric.link_latency(port),
            header_time,
            peer,
            carry: 0,
            up: true,
            packets: [0; 2],
            bytes: 0,
            flaws: flaws.map(Box::new),
        }
    }

    /// Puts a packet on the link as soon as the one before it has left.
    #[inline(always)]
    pub(super) fn send<P: Post>(&mut self, packet: &Packet, lane: u8, moment: &mut Moment<'_, P>) {
        self.send_with_latency(packet, lane, self.latency, moment);
    }

    #[inline(always)]
    pub(super) fn send_with_latency<P: Post>(
        &mut self,
        packet: &Packet,
        lane: u8,
        latency: Duration,
        moment: &mut Moment<'_, P>,
    ) {
        let start = self.free_at.max(moment.now);
        let exact = u64::from(packet.bytes) * self.byte_time.0 + u64::from(self.carry);
        self.carry = exact as u16;
        let (mut whole, mut damaged) = (Duration(exact >> FRACTION), false);
        if let Some(flaws) = &mut self.flaws {
            (whole, damaged) = flaws.apply((packet.kind, packet.psn, packet.bytes), whole);
        }
        self.free_at = start + whole;
        self.packets[usize::from(packet.kind != Kind::Data)] += 1;
        self.bytes += u64::from(packet.bytes);
        let at = start + whole.min(self.header_time) + latency;
        let sent = moment.post.post(self.peer.partition, self.peer.port, at);
        *sent = *packet;
        (sent.ingress, sent.lane) = (self.peer.port, lane);
        if damaged {
            sent.flags |= DAMAGED;
        }
    }

    /// Takes on the link's next state.
    pub(super) fn change(&mut self) {
        let Some(flaws) = &mut self.flaws else { return };
        let Some(change) = flaws.to_come.pop_front() else { return };
        let (full_rate, header_time) = flaws.healthy;
        self.up = change.up;
        self.byte_time = ByteTime::new(change.rate);
        // A switch cannot cut through from a slow link to a fast one.
        self.header_time = if change.rate < full_rate { NEVER } else { header_time };
        flaws.survival =
            (8.0 * libm::log1p(-change.bit_error_rate), libm::log1p(-change.packet_loss));
    }

    pub(super) fn packets(&self) -> u64 {
        self.packets.iter().sum()
    }

    pub(super) fn count(&self, counters: &mut PortCounters) {
        [counters.data_packets, counters.control_packets] = self.packets;
        counters.bytes = self.bytes;
    }
}

impl Flaws {
    /// A packet's time on the wire, and whether it is damaged. Taking the packet by reference
    /// would keep every packet, on flawless links too, out of registers.
    #[inline(never)]
    fn apply(&mut self, (kind, psn, bytes): (Kind, u32, u16), time: Duration) -> (Duration, bool) {
        // Credits are absolute counts that the next update repairs, and a pause with no expiry
        // stands for a level rather than a frame, so neither can be lost.
        let immune = kind == Kind::Credit || kind == Kind::Pause && psn == 0;
        let survival = self.survival.0 * f64::from(bytes) + self.survival.1;
        let damaged = !immune && survival < 0.0 && self.random.unit() < -libm::expm1(survival);
        (round_down(time, self.tick), damaged)
    }
}
