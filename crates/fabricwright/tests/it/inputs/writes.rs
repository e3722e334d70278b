//! A file is written whole or not at all, and an old one is never harmed.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::samples;
use crate::harness::Project;

const RING: &str = "traffic cluster.toml --pattern ring --size 4kB";
const SWEEP: &str = "sweep cluster.toml --engine flow --vary job.tp=4,8 --folder sweep";

/// Every file with its content, and every folder.
fn contents(project: &Project) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let entries = walkdir::WalkDir::new(project.path("")).into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
}

fn start(project: &Project, arguments: &str) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwright"));
    command.current_dir(project.path("")).args(arguments.split_whitespace());
    command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

#[test]
fn a_full_disk_changes_nothing() {
    let project = samples().file("old.html", "old").file("old/ib/nccl/nccl.env", "old");
    project.run(SWEEP).text();
    let before = contents(&project);
    let design = ["csv", "xlsx", "cables", "ibsim", "graphviz", "report"]
        .map(|flag| (0, format!("design cluster.toml --{flag} old.html")));
    let others = [
        (0, "train cluster.toml --engine flow --report old.html"),
        (0, "collective all-reduce cluster.toml --engine flow --report old.html"),
        (0, &format!("{RING} --series old.html")),
        (0, &format!("{RING} --perfetto new.json")),
        (0, &format!("{SWEEP} --csv old.html")),
        (0, &format!("{SWEEP} --jsonl old.html")),
        (0, &format!("{SWEEP} --vary job.pp=2")),
        (0, "collect --root old --interval 0s --out old"),
        // There is room for some of these files, but not for all.
        (2, &format!("{RING} --captures new/captures")),
        (2, "export cluster.toml --to slurm,nccl,opensm,prometheus --out old --force"),
        (4, "man --out new/man1"),
    ];
    for (blocks, command) in design.into_iter().chain(others.map(|(at, it)| (at, it.to_owned()))) {
        let run = project.shell(&format!("ulimit -f {blocks}; PATH=; fabricwright {command}"));
        run.refused(&["cannot write", "no file was changed"]);
        assert!(contents(&project) == before, "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_an_error_and_stays_a_device() {
    samples().run("design cluster.toml --csv /dev/full").refused(&["No space left"]);
    samples().shell("fabricwright init > /dev/full").refused(&["cannot write the result"]);
}

#[test]
fn a_signal_during_a_run_leaves_the_old_file() {
    let project = samples().file("old.csv", "old");
    let before = contents(&project);
    let mut child =
        start(&project, "traffic cluster.toml --pattern ring --size 200GB --series old.csv");
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    // A job in the background of a script inherits that it ignores the first.
    signal(&child, "INT");
    signal(&child, "TERM");
    assert!(child.wait().unwrap().signal().is_some());
    assert!(contents(&project) == before);
}

#[test]
fn a_signal_during_a_write_leaves_all_files_or_none() {
    let command = format!("{RING} --endpoints 16 --set cluster.nodes=128 --captures new");
    let whole = samples();
    whole.run(&command).text();
    for (name, number) in [("INT", 2), ("TERM", 15)] {
        let project = samples();
        let before = contents(&project).len();
        let mut child = start(&project, &command);
        while !project.path("new").exists() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        if child.try_wait().unwrap().is_none() {
            signal(&child, name);
        }
        let (status, after) = (child.wait().unwrap(), contents(&project));
        assert!(status.success() || status.signal() == Some(number), "{status}");
        assert!([before, contents(&whole).len()].contains(&after.len()));
        let hidden = |path: &&PathBuf| path.file_name().unwrap().as_encoded_bytes()[0] == b'.';
        assert_eq!(after.keys().skip(1).find(hidden), None);
    }
}

#[test]
fn links_and_permissions_outlast_a_write() {
    let project = samples().file("kept/bill.csv", "old");
    let mode =
        |mode| fs::set_permissions(project.path("kept/bill.csv"), PermissionsExt::from_mode(mode));
    mode(0o640).unwrap();
    for (link, target) in [("link.csv", "kept/bill.csv"), ("dangling.csv", "kept/new.csv")] {
        symlink(target, project.path(link)).unwrap();
        project.run(&format!("design cluster.toml --csv {link}")).text();
        assert!(project.path(link).is_symlink());
        assert!(fs::read_to_string(project.path(target)).unwrap().contains("qm9700"));
    }
    assert_eq!(project.path("link.csv").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    mode(0o444).unwrap();
    project.run("design cluster.toml --csv link.csv").refused(&["read-only"]);
}

#[test]
fn an_output_never_replaces_an_input_or_another_output() {
    let project = samples();
    symlink("cluster.toml", project.path("link.toml")).unwrap();
    let before = contents(&project);
    for command in [
        "design cluster.toml --csv cluster.toml",
        "design cluster.toml --xlsx link.toml",
        "design cluster.toml --csv new --cables ./new",
        "design cluster.toml --set job.model=model.json --csv model.json",
        "design cluster.toml --prices quotes.csv --csv quotes.csv",
        &format!("{SWEEP} --set job.model=model.json --jsonl model.json"),
        "traffic cluster.toml --flows flows.csv --series flows.csv",
        "traffic --ns3 ns3.txt --series net.txt",
        "traffic --htsim matrix.cm --topo tree.topo --perfetto tree.topo",
    ] {
        project.run(command).refused(&["an input or another output"]);
    }
    assert!(contents(&project) == before);
}

#[test]
fn standard_output_named_as_a_file_is_added_to_and_may_be_closed() {
    let project = samples().file("log", "old\n");
    project.shell("fabricwright design cluster.toml --csv /dev/stdout >> log").text();
    let log = fs::read_to_string(project.path("log")).unwrap();
    assert!(log.starts_with("old\nfabric,") && log.contains("16 GPUs"), "{log}");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwright"));
    command.current_dir(project.path("")).args(["design", "cluster.toml", "--csv", "/dev/stdout"]);
    let output = command.stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
