//! Every shared flag, and every flag of `init`, `traffic` and `train --trace`, has an effect.

use std::collections::BTreeSet;

use super::{HTSIM, NS3, sample, samples};

const INCAST: &str = "traffic cluster.toml --pattern incast --size 4kB";
const UNIFORM: &str = "traffic cluster.toml --pattern uniform --size 4kB";

/// A command, and two ways to go on that must print different results.
const ANSWERS: [(&str, &str, &str); 19] = [
    ("init", "", "--gpus 64"),
    ("init", "", "--node dgx-b200"),
    ("init", "", "--json"),
    ("traffic cluster.toml --size 4kB", "--pattern incast", "--pattern ring"),
    ("traffic cluster.toml --pattern incast", "--size 4kB", "--size 8,192"),
    ("traffic cluster.toml", "--flows flows.csv", "--flows other.csv"),
    ("traffic", "--ns3 ns3.txt", "--ns3 other.txt"),
    ("traffic --topo tree.topo", "--htsim matrix.cm", "--htsim other.cm"),
    ("traffic --htsim matrix.cm", "--topo tree.topo", "--topo other.topo"),
    (INCAST, "", "--fan-in 2"),
    (INCAST, "", "--endpoints 12"),
    (INCAST, "", "--counters"),
    (INCAST, "", "--set cluster.nic_speed=200G"),
    (INCAST, "", "--fabric roce-tuned"),
    (UNIFORM, "", "--seed 2"),
    (HTSIM, "", "--start-unit ms"),
    (NS3, "", "--until 1us"),
    ("train cluster.toml --engine flow --trace aicb.txt", "", "--trace-ranks 8"),
    ("collective all-reduce cluster.toml -b 1M -e 1M", "--engine flow", "--engine packet"),
];
const WRITERS: [&str; 4] = ["--series", "--perfetto", "--captures", "--report"];

#[test]
fn each_flag_changes_the_answer() {
    let project = [
        ("other.csv", "flows.csv", "4000", "9000"),
        ("other.txt", "ns3.txt", "BUFFER_SIZE 1", "BUFFER_SIZE 1\nPACKET_PAYLOAD_SIZE 500"),
        ("other.cm", "matrix.cm", "8192", "1"),
        ("other.topo", "tree.topo", "400", "100"),
    ]
    .into_iter()
    .fold(samples(), |project, (name, like, from, to)| {
        project.file(name, sample(like).0.replace(from, to))
    });
    for (command, one, other) in ANSWERS {
        let [one, changed] = [one, other].map(|flags| project.run(&format!("{command} {flags}")));
        assert!(changed.code < 2 && one.text() != changed.stdout, "{other}: {changed:?}");
    }
}

#[test]
fn each_flag_that_names_an_output_writes_it() {
    for flag in WRITERS {
        let project = samples();
        project.run(&format!("{INCAST} {flag} out")).text();
        assert!(project.path("out").metadata().unwrap().len() > 0, "{flag}");
    }
}

#[test]
fn no_flag_is_left_out_of_these_tests() {
    let tried = ANSWERS.iter().flat_map(|(_, _, other)| other.split(' '));
    let tried: BTreeSet<_> = tried.chain(WRITERS).chain(["--threads", "--help"]).collect();
    for command in ["init", "traffic", "mpi"] {
        let help = samples().run(&format!("{command} -h"));
        let flags = help.text().lines().filter_map(|line| line.split_whitespace().next());
        let flags: Vec<_> = flags.filter(|word| word.starts_with("--")).collect();
        assert!(flags.len() > 2 && flags.iter().all(|flag| tried.contains(flag)), "{flags:?}");
    }
}

/// The packet engine takes a second thread from 256 busy NICs on.
#[test]
fn a_large_packet_run_gives_the_same_bytes_on_one_thread_and_on_two() {
    let project = samples();
    for fabric in ["infiniband", "roce-tuned", "ultra-ethernet"] {
        let [one, two] = [1, 2].map(|threads| {
            project.run(&format!(
                "traffic cluster.toml --set cluster.nodes=48 --pattern uniform --size 256KiB \
                 --fabric {fabric} --counters --json --threads {threads}"
            ))
        });
        assert_eq!(one.json()["fabrics"][0]["flows"].as_array().unwrap().len(), 384);
        assert!(one.text() == two.text(), "{fabric}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn threads_sets_how_many_work() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let project = samples();
    let [one, two] = ["1", "2"].map(|threads| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwright"));
        command.current_dir(project.path("")).args([
            "traffic",
            "cluster.toml",
            "--threads",
            threads,
        ]);
        command.args(["--pattern", "ring", "--size", "200GB", "--fabric", "ib,roce-tuned"]);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        // The warning of a long run shows that the work has begun.
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let count = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count();
        child.kill().unwrap();
        child.wait().unwrap();
        count
    });
    assert_eq!(two - one, std::thread::available_parallelism().unwrap().get().min(2) - 1);
}
