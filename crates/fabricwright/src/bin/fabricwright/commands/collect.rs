//! `fabricwright collect`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use fabricwright::{CollectRequest, Collection};

use crate::flags::Output;
use crate::{Outcome, Verdict};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder for HOST.tar.gz; every host of a cluster may write to the same
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// The wait between the two readings of the counters; a bare number is seconds
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = interval)]
    interval: Duration,
    /// Also scan the whole InfiniBand subnet: as root, and on one host only
    #[arg(long)]
    subnet: bool,
    /// Where sys, proc and etc are, if a container mounts the host's elsewhere
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    #[command(flatten)]
    output: Output,
}

fn interval(text: &str) -> Result<Duration, String> {
    let with_unit = || Some(text.parse::<fabricwright_model::units::Duration>().ok()?.as_secs());
    let seconds = text.parse().ok().or_else(with_unit);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| "write a time such as 10s or 500ms".to_owned())
}

pub(crate) fn run(args: Args) -> Outcome {
    let mut request = CollectRequest::default();
    (request.out, request.interval, request.subnet, request.root) =
        (args.out, args.interval, args.subnet, args.root);
    if std::io::stderr().is_terminal() {
        let scan =
            if request.subnet { ", and scanning the subnet, which can take minutes" } else { "" };
        eprintln!("Reading the counters twice, {:?} apart{scan}", request.interval);
    }
    args.output.print(&fabricwright::collect(&request)?, text)?;
    Ok(Verdict::Clean)
}

fn text(collection: &Collection) -> String {
    let missing = collection.missing.iter().map(|what| format!("\nnot collected: {what}"));
    let head = format!(
        "Wrote {} (RDMA devices: {})",
        collection.archive.display(),
        collection.devices.len()
    );
    [head].into_iter().chain(missing).collect()
}
