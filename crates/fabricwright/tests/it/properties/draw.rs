//! Draws whole cluster files from the rows of the effects tables, which cover every key.

use fabricwright::Cluster;
use fabricwright_model::units::{Bytes, Duration, Length, Rate};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::effects::draft::{self, Draft};
use crate::effects::keys::Keys;
use crate::effects::table::{Scenario, TABLES};
use crate::harness::Project;

// Values of each kind at and beyond the ends of the ranges.
const COUNTS: &str = "-1 0 1 2 3 7 31 64 100 255 1024 65535 1048576 4294967295";
const FRACTIONS: &str = "0.0 1e-300 1e-9 0.001 0.1 0.25 1.0 1.5 30.0 64.0 100.0 1024.0 1e9 nan inf";
const SIZES: &str = "0B 1B 64B 256B 576B 1KiB 4178B 9000B 32KiB 1MB 1GiB 16GiB 1TiB 9999TiB";
const TIMES: &str = "0s 1ps 1ns 100ns 1us 1ms 100ms 1s 1h 24h 5000h";
const RATES: &str = "0b/s 1Mb/s 1Gb/s 10Gb/s 56Gb/s 100Gb/s 800Gb/s 3200Gb/s 100Tb/s 9999999Tb/s";
const LENGTHS: &str = "0m 100mm 10m 100m 1km 2km 100km";

/// Ordinary clusters: one choice from each line, where `-` leaves the default.
const SKELETON: [&str; 6] = [
    "cluster.nodes=1 cluster.nodes=2 cluster.nodes=3 cluster.nodes=6 cluster.nodes=8 - - -",
    "cluster.gpus_per_node=1 cluster.gpus_per_node=2 cluster.gpus_per_node=6 - - - -",
    "cluster.nics_per_node=1 cluster.nics_per_node=2 cluster.nics_per_node=3 - - -",
    "topology.nodes_per_leaf=1 topology.nodes_per_leaf=2 topology.nodes_per_leaf=3 -",
    "topology.oversubscription=2 topology.tiers=3 - - -",
    "fabrics.infiniband={} fabrics.roce-ecmp={} - - -",
];
/// Keys that take each of the schema's words, in half of the files.
const WORDS: [&str; 3] = ["cluster.node", "topology.kind", "fabrics.*.preset"];
/// Keys whose large values make a large cluster, which is slow and not wrong.
const SCALE: [&str; 3] = ["cluster.nodes", "cluster.gpus_per_node", "cluster.nics_per_node"];

/// Values of the same kind as `text`.
fn ladder(text: &str) -> Option<&'static str> {
    let kinds = [
        (text.parse::<i64>().is_ok(), COUNTS),
        (text.parse::<f64>().is_ok(), FRACTIONS),
        (text.parse::<bool>().is_ok(), "true false"),
        (text.ends_with('B') && text.parse::<Bytes>().is_ok(), SIZES),
        (text.parse::<Length>().is_ok(), LENGTHS),
        (text.parse::<Duration>().is_ok(), TIMES),
        (text.ends_with("/s") && text.parse::<Rate>().is_ok(), RATES),
        (text.starts_with('['), "[] [0] [1] [0,1,2,3,4,5,6,7]"),
    ];
    kinds.into_iter().find_map(|(is, ladder)| is.then_some(ladder))
}

/// A row as it is, and with other values in its place.
pub(super) fn variants(keys: &Keys, context: &str, change: &str) -> [Vec<String>; 2] {
    let (key, text) = draft::split(change);
    let words = keys.find(&key).map_or(&[][..], |key| &keys.0[key]).iter().map(String::as_str);
    let extremes = ladder(text).into_iter().flat_map(|ladder| ladder.split(' '));
    let small = |value: &&str| !SCALE.contains(&&*key) || value.len() < 2;
    let values = words.chain(extremes.filter(small)).chain([text]);
    [vec![text], values.collect()]
        .map(|values| values.iter().map(|value| format!("{context} {key}={value}")).collect())
}

/// The steps that write one file, each a line of assignments.
pub(super) fn steps() -> impl Strategy<Value = Vec<String>> {
    let keys = Keys::of_schema();
    let of_scenario = |scenario: Scenario| -> (String, Vec<_>) {
        let rows = scenario.rows().map(|row| variants(&keys, row.context, row.change));
        (scenario.base.clone(), rows.flatten().collect())
    };
    let scenarios = TABLES.into_iter().flat_map(Scenario::all_of).map(of_scenario);
    let (bases, own): (Vec<_>, Vec<_>) = scenarios.unzip();
    // A scenario is drawn as often as it has rows.
    let places: Vec<_> =
        own.iter().enumerate().flat_map(|(at, rows)| vec![at; rows.len()]).collect();
    let rows = || vec(any::<[Index; 2]>(), 0..9);
    let themes = vec((select(places), rows()), 1..4).prop_map(move |themes| {
        let steps = themes.into_iter().flat_map(|(at, picks)| {
            let own = &own[at];
            let rows = picks
                .into_iter()
                .map(move |[row, value]| value.get(&own[row.index(own.len())]).clone());
            [bases[at].clone()].into_iter().chain(rows)
        });
        steps.collect::<Vec<_>>()
    });
    let line = |line: &str| select(line.split(' ').map(str::to_owned).collect::<Vec<_>>());
    let word = |key: &str| {
        let sets = keys.0[key].iter().map(|word| format!("{}={word}", key.replace('*', "f")));
        option::of(select(sets.collect::<Vec<_>>()))
    };
    (themes, SKELETON.map(line), WORDS.map(word)).prop_map(|(themes, skeleton, words)| {
        let skeleton = skeleton.into_iter().filter(|set| set != "-");
        themes.into_iter().chain(skeleton).chain(words.into_iter().flatten()).collect()
    })
}

/// Takes each step after which the file is accepted. Any other must be refused at a line.
pub(super) fn write(steps: &[String], folder: &Project) -> Result<Draft, String> {
    let (mut draft, path) = (Draft::small(), folder.path("cluster.toml"));
    for step in steps {
        let next = draft.with(step);
        std::fs::write(&path, next.to_string()).unwrap();
        match Cluster::load(&path, &[]) {
            Ok(_) => draft = next,
            Err(error) if error.position().is_some() => {}
            Err(error) => return Err(format!("no place is named after {step}:\n{error}")),
        }
    }
    std::fs::write(&path, draft.to_string()).unwrap();
    Ok(draft)
}
