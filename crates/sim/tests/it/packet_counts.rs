//! Counts of packets, pauses and queued bytes that arithmetic gives.

use fabricwright_model::graph::{GraphBuilder, NicId, Owner, Tier};
use fabricwright_model::settings::Settings;
use fabricwright_model::units::{Bytes, Duration};

use crate::packet_bench::*;

#[test]
fn an_input_is_paused_once_for_each_swing_between_its_two_thresholds() {
    let mut builder = GraphBuilder::default();
    let switch = builder.switch("leaf0", Tier::Leaf);
    for rate in [LINE, LINE / 2] {
        let host = builder.host(rate.to_string());
        builder.nic(Owner::Host { host, rail: 0, plane: 0 }, switch, rate, CABLE);
    }
    let mut settings = pfc_only();
    (settings.pfc.xoff, settings.pfc.xon_offset) = (Some(Bytes::mib(1)), Bytes::kib(512));
    settings.pfc.quanta = 0;
    let report = finish(&fabric(builder.finish(), settings), &flows([(0, 1)], Bytes::mib(32)));
    // Half of what arrives stays, so the first pause takes 2 MiB and each further one 1 MiB.
    assert!(total(&report, |port| port.pauses_sent).abs_diff(31) <= 1);
}

#[test]
fn a_lossy_queue_grows_to_alpha_times_what_it_leaves_free() {
    let mut settings = pfc_only();
    settings.pfc.priorities.clear();
    (settings.buffer.size, settings.buffer.lossy_alpha) = (Bytes::mib(2), 3.0);
    let (_, report) = run(&star(3, settings), &flows([(1, 0), (2, 0)], Bytes::mib(2)));
    let peak = report.ports.iter().map(|port| port.peak_queue_bytes).max().unwrap();
    assert!(peak.abs_diff(Bytes::mib(2).0 * 3 / 4) <= 4178, "{peak}");
}

#[test]
fn a_window_of_four_packets_sends_four_in_a_round_trip() {
    let mut settings = Settings::roce();
    settings.transport.window = Some(Bytes(4 * 4096));
    let fabric = fabric(leaf_spine(1, 0, 2, Duration::micros(100)), settings);
    let report = finish(&fabric, &flows([(0, 1)], Bytes(80 * 4096)));
    assert_near(end(&report), fabric.round_trip() * 20, 0.01);
}

#[test]
fn a_flow_is_its_full_packets_a_short_one_and_an_acknowledgement_for_every_four() {
    let mut settings = Settings::roce();
    settings.transport.ack_every = 4;
    let fabric = star(2, settings);
    let report = finish(&fabric, &flows([(0, 1)], Bytes(63 * 4096 + 100)));
    let [sender, receiver] =
        [0, 1].map(|nic| &report.ports[fabric.graph.nic_port(NicId(nic)).index()]);
    assert_eq!((sender.data_packets, sender.bytes), (64, 63 * 4096 + 100 + 64 * 82));
    assert_eq!(receiver.control_packets, 16);
}
