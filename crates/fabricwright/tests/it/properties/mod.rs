//! Any cluster file is refused with a diagnostic, or gets sound answers from every command.

mod bounds;
mod commands;
mod draw;
mod faster_links;
mod figures;

use std::collections::BTreeMap;
use std::ops::Range;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use self::bounds::Wires;
use crate::effects::{keys, table};
use crate::harness::{Project, Run};

/// Far beyond any honest run here. It turns a hang into a failure that names its file.
const CPU_SECONDS: u32 = 60;
const WITH_REPORT: [&str; 7] =
    ["design", "collective", "train", "compare", "traffic", "doctor", "sweep"];

/// The value that `seed` draws.
fn drawn<S: Strategy>(strategy: &S, seed: u64) -> S::Value {
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(seed), ..ProptestConfig::default() };
    strategy.new_tree(&mut TestRunner::new(config)).unwrap().current()
}

/// Runs `line` afresh. A signal gives a code above 128.
fn run(folder: &Project, line: &str) -> Run {
    let _ = std::fs::remove_dir_all(folder.path("fabricwright-sweep"));
    if line.contains("--captures") {
        let _ = std::fs::remove_dir_all(folder.path("captures"));
    }
    folder.shell(&format!("ulimit -t {CPU_SECONDS}; fabricwright {line}; exit $?"))
}

/// What is wrong with a run, whatever its command.
fn misbehaviour(run: &Run) -> Option<String> {
    let sound = match run.code {
        0 | 1 => !figures::has_no_number(&run.stdout) && !figures::has_no_number(&run.stderr),
        2 => run.stdout.is_empty() && run.stderr.contains("error: "),
        _ => false,
    };
    let odd: Vec<_> = run.stdout.lines().filter(|line| figures::has_no_number(line)).collect();
    (!sound || run.stderr.contains("panicked"))
        .then(|| format!("exit {}\n{}{}", run.code, run.stderr, odd.join("\n")))
}

/// The name of the schema of a line's result.
fn schema_name(line: &str) -> String {
    let words = if line.starts_with("accept") { 2 } else { 1 };
    line.split(' ').take(words).collect::<Vec<_>>().join("-")
}

/// Runs commands on one file after another, and keeps the score.
#[derive(Default)]
struct Trial {
    /// By command, how often it gave an answer.
    answered: BTreeMap<String, usize>,
    failed: Vec<String>,
}

impl Trial {
    /// Writes a file by `steps` and runs `lines` on it: for JSON, and if `printed` for people too.
    fn run(&mut self, name: &str, steps: &[String], lines: &[String], printed: bool) {
        let folder = table::folder().file("log.txt", commands::LOG);
        let faults = draw::write(steps, &folder).map(|draft| {
            let wires = Wires::of(&draft);
            let fault = |line: &String| {
                Some(format!("`{line}`: {}", self.fault(&folder, line, &wires, printed)?))
            };
            let faults: Vec<_> = lines.iter().filter_map(fault).collect();
            (!faults.is_empty()).then(|| format!("{}\nin this file:\n{draft}", faults.join("\n")))
        });
        if let Some(faults) = faults.unwrap_or_else(Some) {
            println!("=== {name}\n{faults}");
            self.failed.push(name.to_owned());
        }
    }

    fn fault(
        &mut self,
        folder: &Project,
        line: &str,
        wires: &Wires,
        printed: bool,
    ) -> Option<String> {
        let (command, answer) = (schema_name(line), run(folder, &format!("{line} --json")));
        let mut found = Vec::from_iter(misbehaviour(&answer));
        let answers = found.is_empty() && answer.code < 2;
        *self.answered.entry(command.clone()).or_default() += usize::from(answers);
        if answers {
            let (result, schema) = (answer.json_with_exit(answer.code), keys::schema(&command));
            found.extend(figures::broken(&result, &figures::numeric_fields(&schema), ""));
            found.extend(bounds::broken(&command, &result, wires));
        }
        if answers && printed {
            let report = if WITH_REPORT.contains(&&*command) { "--report page.html" } else { "" };
            found.extend(misbehaviour(&run(folder, &format!("{line} {report}"))));
            let page = std::fs::read_to_string(folder.path("page.html")).unwrap_or_default();
            let _ = std::fs::remove_file(folder.path("page.html"));
            found.extend(figures::has_no_number(&page).then(|| "NaN in the report".to_owned()));
        }
        found.into_iter().next()
    }

    fn assert_passed(self) {
        println!("answers: {:?}", self.answered);
        assert!(self.failed.is_empty(), "{:?} failed", self.failed);
        assert!(self.answered.values().all(|&count| count > 0), "a command refused every file");
    }
}

/// Every fourth file is also printed, and every sixteenth gets the slow commands.
fn assert_sound(seeds: Range<u64>) {
    let (strategy, mut trial) = ((draw::steps(), commands::lines()), Trial::default());
    for seed in seeds {
        let (steps, mut lines) = drawn(&strategy, seed);
        lines.truncate(lines.len() - if seed % 16 == 15 { 0 } else { commands::SLOW });
        trial.run(&format!("seed {seed}"), &steps, &lines, seed % 4 == 0);
    }
    trial.assert_passed();
}

#[test]
fn drawn_files_get_sound_answers() {
    assert_sound(0..6);
}

/// `FABRICWRIGHT_SEEDS=1000..2000` draws other files.
#[test]
#[ignore = "takes minutes"]
fn long_drawn_files_get_sound_answers() {
    let seeds = std::env::var("FABRICWRIGHT_SEEDS").unwrap_or("0..400".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    assert_sound(first.parse().unwrap()..end.parse().unwrap());
}

#[test]
#[ignore = "takes minutes"]
fn long_each_key_at_its_extremes_gets_a_sound_answer() {
    let (keys, mut trial) = (keys::Keys::of_schema(), Trial::default());
    for scenario in table::TABLES.into_iter().flat_map(table::Scenario::all_of) {
        let lines = [format!("{} cluster.toml", scenario.command)];
        for row in scenario.rows() {
            let [_, extremes] = draw::variants(&keys, row.context, row.change);
            for step in extremes {
                trial.run(&step, &[scenario.base.clone(), step.clone()], &lines, false);
            }
        }
    }
    trial.assert_passed();
}
