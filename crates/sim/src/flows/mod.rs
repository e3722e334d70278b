//! Plain transfers between numbered endpoints: what patterns and users' flow lists become.

mod pattern;

use std::ops::Range;

use fabricwright_model::graph::{Graph, HostId, NicId, Owner};
use fabricwright_model::routing::FlowKey;
use fabricwright_model::units::{Bytes, Duration};
use fabricwright_model::{Diagnostic, Result, figures};
pub use pattern::{Pattern, Seat};

use crate::effort::MOST_STREAMS;
use crate::traffic::{Connection, Gate, GateId, Stream, Traffic};

/// The most flows in one run.
pub const MAX_FLOWS: usize = 2_000_000;
/// The largest flow.
pub const MAX_FLOW_BYTES: Bytes = Bytes(1 << 38);

/// A network card, with one port for each plane of the fabric.
#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    /// Its server.
    pub host: HostId,
    /// Its ports; none if the number stands for something that cannot send.
    pub nics: Vec<NicId>,
}

impl Endpoint {
    /// Every card of `graph`, host by host.
    pub fn all(graph: &Graph) -> Vec<Self> {
        let rail = |nic: &NicId| match graph.owner(*nic) {
            Owner::Host { rail, .. } => Some(rail),
            Owner::Aggregator(_) => None,
        };
        let cards = |host| {
            let cards = graph.nics_of(host).chunk_by(|a, b| rail(a) == rail(b));
            cards.map(move |nics| Self { host, nics: nics.to_vec() })
        };
        graph.hosts().flat_map(cards).collect()
    }
}

/// One transfer.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    /// The sending endpoint's number.
    pub src: u32,
    /// The receiving endpoint's number.
    pub dst: u32,
    /// The payload, at least one byte.
    pub bytes: Bytes,
    /// An index into the fabric's classes.
    pub class: u8,
    /// The UDP source and destination port, where the input fixes them.
    pub ports: Option<(u16, u16)>,
    /// The gate whose opening starts it.
    pub start: GateId,
    /// Signalled when the sender has the last acknowledgement.
    pub acked: Option<GateId>,
    /// Signalled when the receiver has all of it.
    pub received: Option<GateId>,
}

impl Flow {
    /// A flow of the first class that nothing waits for.
    pub fn new(src: u32, dst: u32, bytes: Bytes, start: GateId) -> Self {
        Self { src, dst, bytes, class: 0, ports: None, start, acked: None, received: None }
    }
}

/// Flows and what they wait for.
#[derive(Clone, Debug, Default)]
pub struct Flows {
    /// In the order of the input.
    pub list: Vec<Flow>,
    /// What they wait for.
    pub gates: Vec<Gate>,
}

impl Flows {
    /// Adds a gate that opens at its `needs`-th signal.
    pub fn gate(&mut self, needs: u32) -> GateId {
        self.gates.push(Gate { needs, ..Gate::default() });
        GateId::at(self.gates.len() - 1)
    }

    /// A gate that opens at `time`.
    pub fn at(&mut self, time: Duration) -> GateId {
        if !self.gates.last().is_some_and(|last| last.needs == 0 && last.delay == time) {
            self.gates.push(Gate { delay: time, ..Gate::default() });
        }
        GateId::at(self.gates.len() - 1)
    }

    /// The first flow that would never start, even if every flow that starts also ends.
    pub fn first_never_started(&self) -> Option<usize> {
        let mut signals: Vec<Vec<GateId>> = self.gates.iter().map(|g| g.then.clone()).collect();
        for flow in &self.list {
            signals[flow.start.index()].extend(flow.acked.into_iter().chain(flow.received));
        }
        let mut needs: Vec<u32> = self.gates.iter().map(|gate| gate.needs).collect();
        let mut open: Vec<usize> = (0..needs.len()).filter(|&gate| needs[gate] == 0).collect();
        while let Some(gate) = open.pop() {
            for next in signals[gate].iter().map(|next| next.index()) {
                if needs[next] == 1 {
                    open.push(next);
                }
                needs[next] = needs[next].saturating_sub(1);
            }
        }
        self.list.iter().position(|flow| needs[flow.start.index()] > 0)
    }

    /// Refuses flows whose [`traffic`](Self::traffic) would not fit in memory.
    pub fn check_size(&self, endpoints: &[Endpoint], queue_pairs: u8) -> Result<()> {
        let planes = |flow: &Flow| endpoints[flow.src as usize].nics.len() as f64;
        let parts = self.list.iter().map(planes).sum::<f64>() * f64::from(queue_pairs);
        if parts <= MOST_STREAMS {
            return Ok(());
        }
        let [parts, most] = [parts, MOST_STREAMS].map(figures::brief);
        let message = format!("these flows need {parts} queue pairs, and the limit is {most}");
        Err(Diagnostic::new(message).help("run fewer flows, or lower `queue_pairs`"))
    }

    /// The packet engine's work, and the streams of each flow.
    ///
    /// A flow is split evenly over its endpoints' planes and `queue_pairs` queue pairs on each.
    pub fn traffic(&self, endpoints: &[Endpoint], queue_pairs: u8) -> (Traffic, Vec<Range<usize>>) {
        let mut traffic = Traffic { gates: self.gates.clone(), ..Traffic::default() };
        let mut streams = Vec::with_capacity(self.list.len());
        let mut keys = Vec::new();
        for (ordinal, flow) in self.list.iter().enumerate() {
            let [src, dst] = [flow.src, flow.dst].map(|end| &endpoints[end as usize].nics);
            keys.clear();
            for (&src, &dst) in src.iter().zip(dst) {
                let mut whole = Connection::new(src, dst, ordinal as u32, queue_pairs, flow.class);
                if let Some((src_port, dst_port)) = flow.ports {
                    whole.key = FlowKey { src, dst, src_port, dst_port };
                }
                keys.extend((0..queue_pairs).map(|queue_pair| whole.key_of(queue_pair)));
            }
            let first = traffic.streams.len();
            split(flow, &keys, &mut traffic);
            streams.push(first..traffic.streams.len());
        }
        (traffic, streams)
    }
}

fn split(flow: &Flow, keys: &[FlowKey], traffic: &mut Traffic) {
    let parts = flow.bytes.0.min(keys.len() as u64);
    let [acked, received] = [flow.acked, flow.received].map(|gate| match gate {
        Some(gate) if parts > 1 => {
            let all_parts = traffic.gate(parts as u32, Duration::ZERO);
            traffic.gates[all_parts.index()].then.push(gate);
            Some(all_parts)
        }
        _ => gate,
    });
    for (part, &key) in (0..parts).zip(keys) {
        let connection = traffic.connect(Connection { key, queue_pairs: 1, class: flow.class });
        let bytes = (flow.bytes + Bytes(part)) / parts;
        traffic.stream(Stream { acked, received, ..Stream::single(connection, bytes, flow.start) });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_parts_add_up_to_the_flow(bytes in 1..100u64, planes in 1..4u32, pairs in 1..9u8) {
            let card = |host: u32| Endpoint {
                host: HostId(host),
                nics: (0..planes).map(|plane| NicId(host * planes + plane)).collect(),
            };
            let mut flows = Flows::default();
            let start = flows.at(Duration::ZERO);
            flows.list.push(Flow::new(0, 1, Bytes(bytes), start));
            let (traffic, _) = flows.traffic(&[card(0), card(1)], pairs);
            prop_assert_eq!(traffic.streams.iter().map(Stream::bytes).sum::<Bytes>(), Bytes(bytes));
            prop_assert!(traffic.streams.iter().all(|stream| stream.bytes() > Bytes::ZERO));
        }
    }
}
