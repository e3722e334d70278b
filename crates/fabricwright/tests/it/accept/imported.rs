//! Dumps and link tables as people save them import like clean ones.

use serde_json::Value;

use super::cluster;
use crate::harness::Project;

fn imported(project: &Project, keys: &str) -> Value {
    let file = format!(
        "format = 1\n[cluster]\nnode = 'dgx-h100'\n[topology]\nkind = 'imported'\n{keys}\n\
         [fabrics.f]\npreset = 'infiniband-static'"
    );
    std::fs::write(project.path("real.toml"), file).unwrap();
    project.run("design real.toml --json").json()
}

#[test]
fn a_dump_and_its_tables_may_be_coloured_logged_or_numbered() {
    let project = Project::with(&cluster(2, "infiniband-static", ""));
    project.run("traffic cluster.toml --pattern ring --size 1kB --captures out").text();
    let forms: [fn(usize, &str) -> String; 5] = [
        |_, line| format!("{line}\n"),
        |_, line| format!("\x1b[32m{line}\x1b[0m\r\n"),
        |_, line| format!("ufm1: {line}\n"),
        |_, line| format!("Mar  3 10:00:01 ufm1 root: {line}\n"),
        |at, line| format!("{}:{line}\n", at + 1),
    ];
    let designs = forms.map(|form| {
        for tool in ["ibnetdiscover", "dump_fts"] {
            let clean =
                std::fs::read_to_string(project.path(&format!("out/f/{tool}.txt"))).unwrap();
            let saved: String =
                clean.lines().enumerate().map(|(at, line)| form(at, line)).collect();
            std::fs::write(project.path(tool), saved).unwrap();
        }
        imported(&project, "file = 'ibnetdiscover'\ntables = 'dump_fts'")
    });
    assert!(designs.iter().all(|design| *design == designs[0]));
}

#[test]
fn a_link_table_may_vary_the_case_of_a_name_and_not_know_a_length() {
    let design = |rows: &str| {
        let table = format!("from,to,speed,length\nnode0,leaf0,400G,2\n{rows}");
        imported(&Project::empty().file("links.csv", table), "file = 'links.csv'")
    };
    assert_eq!(design("node1,Leaf0,400G,n/a\n"), design("node1,leaf0,400G,\n"));
}
