//! Changes to a graph that is already built.

use super::{Device, Graph, NicId, Owner, Port, PortId};
use crate::units::Duration;

impl Graph {
    /// Puts `prefix` before the name of every switch.
    pub(crate) fn prefix_switches(&mut self, prefix: &str) {
        self.switches.iter_mut().for_each(|switch| switch.name.insert_str(0, prefix));
    }

    /// Sets the delay of a port's link, both ways.
    pub(crate) fn set_delay(&mut self, port: PortId, delay: Duration) {
        let peer = self.port(port).peer;
        self.ports[port.index()].delay = delay;
        self.ports[peer.index()].delay = delay;
    }

    /// Joins each pair of ports, at the slower one's rate. Together they must be the ends of whole
    /// cables, and no two NICs may meet.
    pub fn rewire(&mut self, links: &[[PortId; 2]]) {
        for &[a, b] in links {
            let (rate, delay) = (self.port(a).rate.min(self.port(b).rate), self.port(a).delay);
            for (near, peer) in [(a, b), (b, a)] {
                self.ports[near.index()] = Port { peer, rate, delay, ..*self.port(near) };
            }
        }
    }

    /// The same graph with an aggregation node on every switch that has none, as fast as all of
    /// the switch's ports together. Endpoints, switches and slots keep their numbers.
    pub(crate) fn with_aggregators(&self) -> Self {
        let mut graph = self.clone();
        let lacking: Vec<_> = (self.switches())
            .filter(|&s| !self.ports_of(Device::Switch(s)).any(|port| self.is_internal(port)))
            .collect();
        graph.owners.extend(lacking.iter().map(|&switch| Owner::Aggregator(switch)));
        let mut start = graph.owners.len() as u32;
        for (id, switch) in self.switches().zip(&mut graph.switches) {
            let ports = switch.ports.len() as u32 + u32::from(lacking.binary_search(&id).is_ok());
            switch.ports = start..start + ports;
            start += ports;
        }
        let moved = |port: PortId| match self.port(port).device {
            Device::Nic(_) => port,
            Device::Switch(switch) => graph.port_at(switch, self.slot(port)),
        };
        let mut ports = vec![None; start as usize];
        for (id, port) in self.ports().zip(&self.ports) {
            ports[moved(id).index()] = Some(Port { peer: moved(port.peer), ..*port });
        }
        for (nic, &switch) in (self.owners.len()..).map(NicId::at).zip(&lacking) {
            let rate = self.ports_of(Device::Switch(switch)).map(|port| self.port(port).rate).sum();
            let (own, last) = (graph.nic_port(nic), PortId(graph.switch(switch).ports.end - 1));
            let end = |device, peer| Some(Port { device, peer, rate, delay: Duration::ZERO });
            ports[own.index()] = end(Device::Nic(nic), last);
            ports[last.index()] = end(Device::Switch(switch), own);
        }
        graph.ports = ports.into_iter().flatten().collect();
        graph
    }
}
