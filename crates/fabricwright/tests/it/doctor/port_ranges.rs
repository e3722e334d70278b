//! A range of ports multiplies the commands that follow it.

use super::diagnose_text;

#[test]
fn a_wide_range_with_many_commands_is_read_up_to_a_limit() {
    // 1,000 ports may have 1,000 words each. Each command has 8, so the 126th is one too many.
    for (first, command) in [
        (
            "interface Et1-1000",
            "random-detect ecn minimum-threshold 1 bytes maximum-threshold 2 bytes",
        ),
        ("interface Ethernet1/1-1000", "priority-flow-control watch-dog-interval on a b c d e"),
        ("nv set qos roce", "nv set interface swp1-1000 qos pfc-watchdog state enable"),
    ] {
        let text = format!("{first}\n{}", format!("{command}\n").repeat(2000));
        let problems = diagnose_text(&text).0["files"][0]["problems"].to_string();
        let expected = "line 127: the commands of all ports have over 1,000,000 words";
        assert!(problems.contains(expected), "{first}: {problems}");
    }
}
