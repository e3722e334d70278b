//! The manual's commands that build, take minutes or need a scheduler, which other steps of CI run.

use super::page::Page;
use crate::harness::root;

/// Words of a command, the file that runs it, and the words with which that does.
const STEPS: &[(&str, &str, &str)] = &[
    ("cargo install ", ".ci/install", "cargo install "),
    ("pip install ", ".ci/install", "pip\" install "),
    ("validate --refit", "crates/fabricwright/tests/it/long_engines.rs", "validate --refit"),
    ("--on slurm", ".ci/schedulers", "schedulers.py"),
    ("--on ray", ".ci/schedulers", "schedulers.py"),
];
/// The scripts that run Cargo's tests and benchmarks.
const SCRIPTS: [&str; 2] = [".ci/run", ".ci/long"];

/// Whether [`other_steps_run_what_the_manuals_test_does_not`] answers for `command`.
pub(super) fn covers(command: &str) -> bool {
    cargo_job(command).is_some() || STEPS.iter().any(|(words, ..)| command.contains(words))
}

/// `test` or `bench`, and the names of the tests or the benchmark that a command asks for.
fn cargo_job(command: &str) -> Option<(&str, Vec<&str>)> {
    let code = command.split('#').next()?.split("--skip").next()?;
    let mut words = code.split_once("cargo ")?.1.split_whitespace();
    match words.next()? {
        "bench" => {
            Some(("bench", words.skip_while(|word| *word != "--bench").skip(1).take(1).collect()))
        }
        "test" => {
            Some(("test", words.filter(|word| !word.starts_with('-') && *word != "it").collect()))
        }
        _ => None,
    }
}

fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// The names of all the tests in this program.
fn tests() -> String {
    let list = std::process::Command::new(std::env::current_exe().unwrap()).arg("--list").output();
    String::from_utf8(list.unwrap().stdout).unwrap()
}

#[test]
fn other_steps_run_what_the_manuals_test_does_not() {
    let mut shown = Vec::new();
    for page in Page::all() {
        let blocks = page.blocks.iter().filter(|block| block.language == "sh");
        shown.extend(blocks.flat_map(|block| block.commands()).chain(page.spans.clone()));
    }
    for (words, script, runs) in STEPS {
        assert!(shown.iter().any(|command| command.contains(words)), "no page has `{words}`");
        assert!(read(script).contains(runs), "{script} no longer has `{runs}`");
    }

    let (scripts, tests) = (SCRIPTS.map(read).concat(), tests());
    let steps: Vec<_> = scripts.lines().filter_map(cargo_job).collect();
    for (kind, names) in shown.iter().filter_map(|command| cargo_job(command)) {
        let steps = steps.iter().filter(|step| step.0 == kind);
        assert!(steps.clone().next().is_some(), "no script has `cargo {kind}`");
        for name in names {
            // Cargo takes a test's name as a part, and a benchmark's as the whole.
            let runs =
                |step: &&str| if kind == "test" { name.contains(step) } else { name == *step };
            assert!(steps.clone().flat_map(|step| &step.1).any(runs), "no script runs {name}");
            assert!(kind == "bench" || tests.contains(name), "no test is called {name}");
        }
    }
}
