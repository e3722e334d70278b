//! `accept`, `calibrate`, `doctor --plan`, and the simulator's captures.

mod calibrate;
mod captures;
mod check;
mod flags;
mod imported;
mod plan;
mod reference_real;

use serde_json::Value;

use crate::harness::{Project, Run};

/// A file of `nodes` DGX H100 with one fabric, `f`, and then `more`.
fn cluster(nodes: u32, preset: &str, more: &str) -> String {
    format!(
        "format = 1\n[cluster]\nnode = 'dgx-h100'\nnodes = \
         {nodes}\n[fabrics.f]\npreset = '{preset}'\n{more}\n"
    )
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The doctor's errors and warnings, each as `rule: summary`.
#[track_caller]
fn faults(run: &Run) -> Vec<String> {
    let json = run.json_with_exit(run.code.min(1));
    assert_eq!(json["unread"], serde_json::json!([]));
    let faults = items(&json["findings"]).iter().filter(|finding| finding["severity"] != "note");
    faults
        .map(|finding| {
            format!(
                "{}: {}",
                finding["rule"].as_str().unwrap(),
                finding["summary"].as_str().unwrap()
            )
        })
        .collect()
}

/// Replaces the first `old` of a file.
#[track_caller]
fn edit(project: &Project, file: &str, old: &str, new: &str) {
    let text = std::fs::read_to_string(project.path(file)).unwrap();
    assert!(text.contains(old), "no `{old}` in {file}");
    std::fs::write(project.path(file), text.replacen(old, new, 1)).unwrap();
}

/// What nccl-tests prints for the rows of `collective --json`, with each time `stretch` as long.
fn nccl_log(program: &str, hosts: &[&str], rows: &Value, stretch: f64) -> String {
    let ranks = (0..hosts.len() * 8).map(|rank| {
        format!("#  Rank {rank} Group 0 Pid 7 on {} device 0 [0x1b] NVIDIA H100\n", hosts[rank / 8])
    });
    let row = |row: &Value| {
        let [time, algbw, busbw] =
            ["time_us", "algbw_gbytes_s", "busbw_gbytes_s"].map(|key| row[key].as_f64().unwrap());
        format!(
            "{} 1 float sum -1 {:.2} {:.2} {:.2} 0\n",
            row["bytes"],
            time * stretch,
            algbw / stretch,
            busbw / stretch
        )
    };
    let lines: String = ranks.chain(items(rows).iter().map(row)).collect();
    format!("# Collective test starting: {program}\n{lines}# Avg bus bandwidth : 1\n")
}
