//! The shared flags change what `doctor`, `accept`, `calibrate` and `export` answer.

use super::{cluster, nccl_log};
use crate::harness::Project;

/// Sixteen nodes whose every pair of leaves is left to a hash, with a log and a slow link's captures.
fn project() -> Project {
    let shape = "nics_per_node = 1\n[topology]\nkind = 'fat-tree'\nnodes_per_leaf = 4\n\
                 [job]\nplacement = 'scattered'\n[fabrics.f]";
    let file = cluster(16, "roce-ecmp", "[fabrics.g]\npreset = 'infiniband'")
        .replace("[fabrics.f]", shape);
    let slow = "[[faults]]\nkind = 'link-slow'\nlink = 'node5'\nrate = '200Gb/s'";
    let project = Project::with(&file).file("real.toml", file + slow);
    project.run("traffic real.toml --fabric f --pattern ring --size 1kB --captures out").text();
    let rows = project
        .run("collective all-to-all cluster.toml --fabric f -b 1M -e 1M --engine flow --json");
    let hosts: Vec<_> = (0..16).map(|node| format!("node{node}")).collect();
    let hosts: Vec<_> = hosts.iter().map(String::as_str).collect();
    project
        .file("log.txt", nccl_log("alltoall_perf", &hosts, &rows.json()["fabrics"][0]["rows"], 1.1))
}

#[test]
fn each_flag_changes_the_answer_and_threads_do_not() {
    let project = project();
    let shared = ["--seed 2", "--fabric g", "--set cluster.nic_speed=200Gb/s"];
    for (command, flags) in [
        ("doctor out/f --plan cluster.toml", &shared[..]),
        ("calibrate cluster.toml log.txt", &shared),
        (
            "accept plan cluster.toml --engine flow",
            &[&shared[..], &["--margin 5", "--launcher mpirun"]].concat(),
        ),
        (
            "accept check cluster.toml log.txt --engine flow",
            &[&shared[..], &["--margin 5"]].concat(),
        ),
    ] {
        let answer = |flag: &str| {
            let run = project.run(&format!("{command} --json {flag}"));
            run.json_with_exit(run.code.min(1))
        };
        let plain = answer("--threads 1");
        assert_eq!(plain, answer("--threads 3"), "{command}");
        flags.iter().for_each(|flag| assert_ne!(plain, answer(flag), "{command} {flag}"));
    }
}

#[test]
fn the_engine_is_the_basis_of_the_pass_marks() {
    let shape = "--set cluster.gpus_per_node=1 --set cluster.nics_per_node=1";
    let log = " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec]\n 65536 9 0.00 391.20\n";
    let project = Project::with(&cluster(2, "infiniband", "")).file("log.txt", log);
    for command in ["plan cluster.toml", "check cluster.toml log.txt"] {
        let [flow, packet] = ["flow", "packet"].map(|engine| {
            let run = project.run(&format!("accept {command} {shape} --engine {engine} --json"));
            run.json_with_exit(run.code.min(1))["tests"][0]["basis"].clone()
        });
        assert_ne!(flow, packet, "{command}");
    }
}

/// The readers wait for standard input, so their threads can be counted.
#[cfg(target_os = "linux")]
#[test]
fn captures_are_read_on_as_many_threads_as_asked() {
    use std::io::Write;
    use std::process::{Command, Stdio};
    let project = Project::with(&cluster(2, "infiniband", ""));
    let cores = std::thread::available_parallelism().unwrap().get();
    for command in ["doctor", "accept check cluster.toml", "calibrate cluster.toml"] {
        let threads = |asked: usize| {
            let mut child = Command::new(env!("CARGO_BIN_EXE_fabricwright"))
                .args(format!("{command} - --threads {asked}").split(' '))
                .current_dir(project.path(""))
                .stdin(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            // More than a pipe holds, so the reading has begun when this returns.
            child.stdin.as_mut().unwrap().write_all(&[b' '; 1 << 21]).unwrap();
            let count = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count();
            child.wait().unwrap();
            count
        };
        assert_eq!(threads(2) - threads(1), cores.min(2) - 1, "{command}");
    }
}

#[test]
fn export_takes_its_fabric_and_overrides_from_the_flags() {
    let project = Project::with(&cluster(2, "infiniband", "[fabrics.g]\npreset = 'roce-tuned'"));
    project
        .run("export cluster.toml --to nccl --out o --fabric g --set fabrics.g.queue_pairs=7")
        .text();
    let script = std::fs::read_to_string(project.path("o/g/nccl/nccl.sh")).unwrap();
    assert!(script.contains("QPS_PER_CONNECTION='7'") && !project.path("o/f").exists());
}
