//! Faster links never make an uncontended collective slower.
//!
//! NCCL plans by the speed of the NICs and may plan worse for faster ones, so each case either
//! speeds up links that it does not look at, or fixes its algorithm, protocol and channels.

use proptest::prelude::*;

use super::commands::{operation, word};
use super::drawn;
use crate::effects::draft::Draft;
use crate::harness::Project;

/// Each message's time is rounded to a picosecond.
const ROUNDING: f64 = 1.000_1;
/// Parts that reach every speed, and cables that are as long at each.
const ROOM: &str = "nic=connectx-8 site={host_cable='5m',switch_cable='5m'}";
const FABRICS: &str = "preset=infiniband,switch=q3400 preset=infiniband-sharp,switch=q3400 \
                       preset=roce-adaptive,switch=sn5600 preset=ultra-ethernet,switch=sn5600";

/// A file, the key of the links' speed, and the flags of a collective.
fn case() -> impl Strategy<Value = (Draft, &'static str, String)> {
    let nodes = word("dgx-a100 dgx-h100 pcie-h100 dgx-b200 dgx-b300");
    let cluster = (nodes, 2..9u32, word(FABRICS)).prop_map(|(node, nodes, fabric)| {
        format!("cluster.node={node} cluster.nodes={nodes} {ROOM} {}", fabric.replace(',', " "))
    });
    let plan = (word("ring mpi-ring recursive-doubling"), word("ll ll128 simple"), 1..17u32);
    let fixed = plan.prop_map(|(algorithm, protocol, channels)| {
        let nccl = format!("algorithm='{algorithm}',protocol='{protocol}',channels={channels}");
        ("cluster.nic_speed", format!("nccl={{{nccl}}}"))
    });
    let unseen = Just(("cluster.pcie_rate", "topology.nodes_per_leaf=2".to_owned()));
    (cluster, prop_oneof![fixed, unseen], operation(), word("1 2 8")).prop_map(
        |(cluster, (key, more), operation, gpus)| {
            let flags = format!("{operation} -g {gpus} -b 8 -e 8G -f 32 --engine flow --json");
            (Draft::small().with(&cluster).with(&more), key, flags)
        },
    )
}

fn assert_never_slower(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let (draft, key, flags) = drawn(&case(), seed);
        let project = Project::with(&draft.to_string());
        let times = [200, 400, 800].map(|speed| {
            let line = format!("collective {flags} cluster.toml --set {key}={speed}Gb/s");
            let rows = project.run(&line).json()["fabrics"][0]["rows"].take();
            let rows = rows.as_array().unwrap().iter();
            rows.map(|row| row["time_us"].as_f64().unwrap()).collect::<Vec<_>>()
        });
        for pair in times.windows(2) {
            let never = pair[0].iter().zip(&pair[1]).all(|(slow, fast)| *fast <= slow * ROUNDING);
            assert!(never, "seed {seed}, {key}, {flags}: {pair:?}\n{draft}");
        }
    }
}

#[test]
fn faster_links_never_slow_a_collective() {
    assert_never_slower(0..12);
}

#[test]
#[ignore = "takes a minute"]
fn long_faster_links_never_slow_a_collective() {
    assert_never_slower(0..400);
}
