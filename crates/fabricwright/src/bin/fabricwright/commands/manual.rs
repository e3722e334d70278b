//! `schema`, `completions` and `man`: what editors, shells and `man` need to know of the program.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;

use crate::{Failure, Outcome, Verdict, output};

macro_rules! schemas {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../../../schemas/", $name, ".json")))),*]
    };
}

/// `.ci/generate` writes these files.
const SCHEMAS: &[(&str, &str)] = schemas!(
    "cluster" "accept-check" "accept-plan" "calibrate" "catalog" "collect" "collective" "compare"
    "design" "doctor" "export" "infer" "init" "mpi" "sweep" "traffic" "train" "train-trace" "tune"
    "validate"
);

#[derive(clap::Args)]
pub(crate) struct SchemaArgs {
    /// The cluster file, or the command whose --json it describes
    #[arg(default_value = "cluster")]
    #[arg(value_parser = PossibleValuesParser::new(SCHEMAS.iter().map(|(name, _)| name)))]
    name: String,
}

pub(crate) fn schema(args: SchemaArgs) -> Outcome {
    let known = SCHEMAS.iter().find(|(name, _)| *name == args.name);
    output::print(known.expect("the parser takes no other name").1)?;
    Ok(Verdict::Clean)
}

#[derive(clap::Args)]
pub(crate) struct CompletionsArgs {
    /// The shell
    shell: clap_complete::Shell,
}

pub(crate) fn completions(args: CompletionsArgs) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::command(), "fabricwright", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Verdict::Clean)
}

#[derive(clap::Args)]
pub(crate) struct ManArgs {
    /// Write it and a page for each command into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(crate) fn man(args: ManArgs) -> Outcome {
    if let Some(folder) = args.out {
        let mut program = crate::command().disable_help_subcommand(true);
        program.build();
        fabricwright::write_files(&pages(&program, &folder).map_err(Failure::Output)?)?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(crate::command()).render(&mut page).map_err(Failure::Output)?;
        output::print(&String::from_utf8_lossy(&page))?;
    }
    Ok(Verdict::Clean)
}

/// The page of `command` and those of all below it, by their paths in `folder`.
fn pages(command: &clap::Command, folder: &Path) -> std::io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let (man, mut page) = (clap_mangen::Man::new(command.clone()), Vec::new());
    man.render(&mut page)?;
    let mut all = vec![(folder.join(man.get_filename()), page)];
    for below in command.get_subcommands().filter(|below| !below.is_hide_set()) {
        all.extend(pages(below, folder)?);
    }
    Ok(all)
}
