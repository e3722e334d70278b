//! What loggers, launchers, `grep` and pagers put around a capture.

use serde_json::{Value, json};

use super::{Found, adapters, diagnose, diagnose_text, ibstat};

const MLXLINK: &str = r#"{
   "result" : {
      "output" : {
         "Operational Info" : {
            "Physical state" : "ETH_AN_FSM_ENABLE",
            "State" : "Disable"
         },
         "Troubleshooting Info" : {
            "Recommendation" : "The cable is unplugged.",
            "Status Opcode" : "1024"
         }
      }
   }
}
"#;

/// Captures with a fault each, one of every layout: tabs, blanks, JSON, columns, a whole document.
fn samples() -> [(String, &'static str); 6] {
    let eos = "interface Ethernet1\n   qos trust dscp\n   flowcontrol send on\n";
    let pci = "17:00.0 Ethernet controller: Mellanox Technologies MT2892\n\t\tLnkCap:\tPort #0, \
               Speed 16GT/s, Width x16\n\t\tLnkSta:\tSpeed 16GT/s, Width x8 (downgraded)\n";
    let table =
        "    IFACE STATE RX_OK RX_ERR\n--------- ----- ----- ------\nEthernet0 U 5,000 700\n";
    [
        (adapters(1) + &ibstat(1, "Down", "Polling", 10), "link-down"),
        (MLXLINK.to_owned(), "link-down"),
        ("     rx_crc_errors_phy: 900\n     tx_bytes_phy: 7\n".to_owned(), "link-errors"),
        (table.to_owned(), "link-errors"),
        (eos.to_owned(), "global-pause"),
        (pci.to_owned(), "pcie-link"),
    ]
}

fn summaries(found: &Found) -> Vec<&Value> {
    found.all().iter().map(|finding| &finding["summary"]).collect()
}

#[test]
fn no_prefix_changes_what_is_found() {
    let prefixes: [fn(usize) -> String; 14] = [
        |n| format!("{n}:"),
        |n| format!("{}{}", n + 96, if n == 2 { ':' } else { '-' }),
        |n| format!("out.json:{n}:"),
        |n| format!("out.txt-{n}-"),
        |n| format!("{n:6}\t"),
        |_| "Mar  3 10:00:01 n1 check[77]: ".to_owned(),
        |_| "2026-03-03T10:00:01.123+00:00 n1 root: ".to_owned(),
        |_| "Mar 03 10:00:01 ".to_owned(),
        |_| "[2026-03-03 10:00:01] ".to_owned(),
        |_| "[2026-03-03T10:00:01.123Z] ".to_owned(),
        |_| "[1,0]<stdout>:".to_owned(),
        |_| "[pod/n1/main] ".to_owned(),
        |_| "n1: ".to_owned(),
        |_| format!(" --More-- {0}          {0}", "\u{8}".repeat(10)),
    ];
    for (clean, rule) in samples() {
        let expected = diagnose(&[("n1/x", &clean)]);
        expected.only(&[rule]);
        for prefix in prefixes {
            let paste: String = (1..)
                .zip(clean.lines())
                .map(|(n, line)| format!("{}{line}\n", prefix(n)))
                .collect();
            let found = diagnose(&[("n1/x", &paste)]);
            assert_eq!(summaries(&found), summaries(&expected), "{paste}");
            assert_eq!(found.0["files"], expected.0["files"], "{paste}");
        }
    }
}

#[test]
fn tasks_are_told_from_line_numbers_or_the_doubt_is_said() {
    let two = diagnose_text("1:      tx_bytes_phy: 7\n1:      rx_crc_errors_phy: 900\n0: x\n");
    two.says("link-errors", &["task 1"]);
    assert_eq!(two.0["files"][0]["problems"], json!([]));
    let either = diagnose_text("3:      rx_crc_errors_phy: 0\n7:      rx_crc_errors_phy: 900\n");
    either.says("link-errors", &["task 7"]);
    assert!(either.0["unchecked"].to_string().contains("grep -n"));
}

#[test]
fn headings_and_syslog_name_hosts() {
    let (good, bad) = (adapters(1), ibstat(0, "Down", "Polling", 10));
    for form in [
        "==> HOST <==",
        "==> out/HOST/ibstat.txt <==",
        "==> HOST.txt <==",
        "=== HOST ===",
        "### HOST ###",
        "HOST | CHANGED | rc=0 >>",
        "[1] 10:00:01 [SUCCESS] HOST",
    ] {
        let [first, second] = ["gpu1", "gpu2"].map(|host| form.replace("HOST", host));
        let found = diagnose_text(&format!("{first}\n{good}\n{second}\n{bad}"));
        assert_eq!(found.0["hosts"], json!(["gpu1", "gpu2"]), "{form}");
        assert_eq!(found.says("link-down", &["gpu2 mlx5_0"])["subjects"][1], Value::Null);
    }
    let logged = |host, text: &str| -> String {
        let line =
            |line: &str| format!("Mar  3 10:00:01 {host} root: {}\n", line.replace('\t', "#011"));
        text.lines().map(line).collect()
    };
    diagnose_text(&(logged("gpu1", &good) + &logged("gpu2", &bad)))
        .says("link-down", &["gpu2 mlx5_0"]);
}

#[test]
fn headings_name_interfaces_and_files_of_sysfs() {
    let errors = |name, count| format!("=== {name} ===\n     rx_crc_errors_phy: {count}\n");
    let found = diagnose_text(&(errors("eth0", 0) + &errors("eth1", 900)));
    assert!(!found.says("link-errors", &["eth1"])["summary"].to_string().contains('+'));
    diagnose_text("==> /sys/class/infiniband/mlx5_4/ports/1/counters/link_downed <==\n37\n")
        .says("link-flapping", &["mlx5_4"]);
}

#[test]
fn greps_context_is_no_part_of_a_hosts_name_in_nccls_log() {
    let line = super::log("gpu-7", &["INFO Using network Socket"]);
    assert_eq!(diagnose_text(&format!("job.log-12-{line}")).0["hosts"], json!(["gpu-7"]));
}
