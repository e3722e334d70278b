//! What each flag adds to the answer, or writes. The `reference_` tests give the files to real programs.

use super::{cluster, designed, read};

#[test]
fn racks_are_listed_on_request() {
    let project = cluster(8, "[fabrics.infiniband]");
    let rack = designed(&project, "")["floor"]["racks"][0]["name"].as_str().unwrap().to_owned();
    let listed = |flag| project.run(&format!("design cluster.toml {flag}")).text().contains(&rack);
    assert!(listed("--racks") && !listed(""));
}

#[test]
fn each_file_is_written_in_its_own_form() {
    let project = cluster(8, "[fabrics.infiniband]");
    let files = "--xlsx b.xlsx --graphviz g.dot --ibsim n.net --report r.html --grow-to 512";
    let switches = designed(&project, files)["switches"]["total"].as_u64().unwrap();
    assert!(std::fs::read(project.path("b.xlsx")).unwrap().starts_with(b"PK"));
    assert!(read(&project, "g.dot").contains("leaf0"));
    let declared =
        read(&project, "n.net").lines().filter(|line| line.starts_with("Switch")).count();
    assert_eq!(declared as u64, switches);
    assert!(read(&project, "r.html").contains("To be ready for 512 GPUs"));
}
