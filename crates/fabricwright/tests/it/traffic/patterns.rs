//! `--pattern`, and what every run reports.

use super::{assert_near, only, rows};
use crate::harness::{Project, Run};

const CLUSTER: &str = "format = 1\n[cluster]\nnode = 'dgx-h100'\nnodes = 4\n";

fn run(flags: &str) -> Run {
    Project::with(CLUSTER).run(&format!("traffic cluster.toml {flags}"))
}

#[test]
fn an_incast_on_infiniband_fills_the_receivers_link_and_waits_for_credits() {
    let run = only(
        &run(
            "--pattern incast --fan-in 16 --size 4MiB --fabric infiniband --json --set fabrics.infiniband.nic_latency=600ns",
        ),
        0,
    );
    // 1,024 packets of 4,122 bytes from each sender, at 400 Gb/s.
    assert_near("end", run.end_ns, 16.0 * 1024.0 * 4122.0 / 50.0, 0.02);
    assert!(run.flows.iter().all(|flow| flow.dst == 0 && flow.src >= 8));
    assert_eq!((run.drops, run.pause_frames, run.fct.unwrap().samples), (0, 0, 16));
    assert_eq!(run.hottest_links[0].to, "node0/nic0");
    assert!(run.counters["port_xmit_wait"] > 0 && !run.counters.contains_key("np_cnp_sent"));
}

#[test]
fn thousands_of_senders_are_paused_by_their_leaves_and_lose_nothing() {
    let flags = "--set cluster.nodes=256 --pattern incast --fan-in 2000 --size 32KiB --set fabrics.roce-ecmp.pfc.xoff=100kB";
    let run = only(&run(&format!("{flags} --fabric roce-ecmp --counters --json")), 0);
    assert_eq!((run.flows.len(), run.drops), (2000, 0));
    assert_eq!(run.counters["tx_prio3_pause"], run.pause_frames);
    let worst = &run.paused[0];
    assert_eq!(run.port_counters[&worst.by]["tx_prio3_pause"], worst.pause_frames);
    assert_eq!(run.port_counters[&worst.port]["rx_prio3_pause"], worst.pause_frames);
}

#[test]
fn every_fabric_gets_the_same_flows_and_a_row() {
    let json = run("--pattern permutation --size 64KiB --json").json();
    let ends = |fabric: &serde_json::Value| -> Vec<_> {
        fabric["flows"].as_array().unwrap().iter().map(|flow| flow["dst"].as_u64()).collect()
    };
    let (fabrics, table) = (json["fabrics"].as_array().unwrap(), run("--pattern ring --size 1"));
    for fabric in fabrics {
        assert_eq!(ends(fabric), ends(&fabrics[0]));
        assert!(table.text().contains(fabric["name"].as_str().unwrap()));
    }
}

#[test]
fn the_seed_changes_the_answer_and_the_threads_do_not() {
    let output =
        |flags| run(&format!("--pattern uniform --fabric roce-tuned --json {flags}")).json();
    assert_eq!(output("--threads 1"), output("--threads 3"));
    assert_ne!(output("--seed 1"), output("--seed 2"));
}

#[test]
fn on_rails_alone_a_pattern_keeps_to_each_rail() {
    let flags = "--set topology.kind=rail-only --set cluster.nodes=64 --endpoints 32 --pattern all-to-all --size 1 --fabric infiniband";
    let run = only(&run(&format!("{flags} --json")), 0);
    assert_eq!(run.flows.len(), 8 * 4 * 3);
    assert!(run.flows.iter().all(|flow| flow.src % 8 == flow.dst % 8));
}

#[test]
fn the_series_add_up_to_the_totals() {
    let project = Project::with(CLUSTER);
    let flags = "--pattern incast --fan-in 8 --fabric infiniband --series s.csv --perfetto t.json";
    let run = only(&project.run(&format!("traffic cluster.toml {flags} --json")), 0);
    let rows = rows(&project.path("s.csv"));
    let column = |port: &str, name: &str| -> Vec<f64> {
        rows.iter()
            .filter(|row| row["port"] == port)
            .map(|row| row[name].parse().unwrap())
            .collect()
    };
    let (hottest, paused) = (&run.hottest_links[0], &run.paused[0]);
    let highest = |name| column(&hottest.from, name).into_iter().fold(0.0, f64::max);
    assert_near("queue", highest("queue_bytes"), hottest.peak_queue_bytes as f64, 0.1);
    assert_eq!(highest("incast_depth"), 8.0);
    assert_near("pause", column(&paused.port, "paused_ns").iter().sum(), paused.paused_ns, 1e-6);
    let trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(project.path("t.json")).unwrap()).unwrap();
    let count = |phase| {
        trace["traceEvents"].as_array().unwrap().iter().filter(|e| e["ph"] == phase).count()
    };
    assert_eq!((count("C"), count("X")), (rows.len(), 8));
}

#[test]
fn options_that_cannot_apply_are_refused() {
    run("--pattern incast --fan-in 25").refused(&["25 senders", "24 endpoints"]);
    run("--pattern ring --fan-in 2").refused(&["--pattern incast"]);
    run("--pattern ring --size 0").refused(&["size"]);
    run("--pattern ring --endpoints 8").refused(&["two nodes"]);
    run("--pattern ring --engine flow").refused(&["packet engine"]);
    run("--pattern ring --series cluster.toml").refused(&["cluster.toml"]);
    run("--pattern all-to-all --set cluster.nodes=256").refused(&["--endpoints"]);
    run("").refused(&["--pattern"]);
}

#[test]
fn two_planes_each_carry_half_of_a_flow() {
    let flags = "--pattern incast --fan-in 1 --size 8MiB --fabric ultra-ethernet --json";
    let [one, two] = ["", "--set topology.kind=dual-tor --set topology.planes=2"]
        .map(|planes| only(&run(&format!("{flags} {planes}")), 0));
    // Two ports at half the speed.
    assert_near("end", two.end_ns, one.end_ns, 0.05);
    assert_eq!(two.hottest_links.len(), 2 * one.hottest_links.len());
}
