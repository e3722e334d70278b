//! Input past the readers' limits.

use super::diagnose_text;
use crate::harness::Project;

#[test]
fn a_line_without_an_end_is_refused() {
    let project = Project::empty().file("endless.log", vec![b'x'; 64 << 20]);
    project.run("doctor endless.log").refused(&["endless.log", "longer than 64MiB"]);
}

#[test]
fn json_cannot_nest_without_limit() {
    let found = diagnose_text(&format!("{{\"PORT_QOS_MAP\": {}", "{\"a\": ".repeat(100)));
    assert!(found.0["unchecked"].to_string().contains("nested more than 64 deep"));
}
