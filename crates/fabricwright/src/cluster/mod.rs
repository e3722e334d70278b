//! A cluster file, read and checked.

mod bundle;

use std::path::{Path, PathBuf};

pub(crate) use bundle::Bundle;
use fabricwright_model::catalog::presets::PRESETS;
use fabricwright_model::cluster::{self, FabricSpec};
use fabricwright_model::diagnostic::respelt;
use fabricwright_model::document::Document;
use fabricwright_model::text::Text;
use fabricwright_model::topology::{ImportRequest, Imported};
use fabricwright_model::units::Bytes;
use fabricwright_model::{self as model, Diagnostic};

use crate::{Error, Options, Result, files};

pub(crate) const LARGEST_FILE: Bytes = Bytes::mib(4);
/// The one key that may name a folder.
const TABLES: &str = "topology.tables";

/// A cluster file, read and checked: the input of every command.
#[derive(Clone, Debug)]
pub struct Cluster {
    model: cluster::Cluster,
    source: Source,
}

#[derive(Clone, Debug)]
struct Source {
    document: Document,
    /// What the file's paths are relative to.
    folder: PathBuf,
    /// What stands in for the disk, in a point of a sweep.
    packed: Option<bundle::Packed>,
}

impl Cluster {
    /// Reads the file at `path`. Each of `overrides` is a `KEY=VALUE`, as `--set` takes it.
    ///
    /// A path in the file is relative to the file, and one in an override to the working directory.
    pub fn load(path: impl AsRef<Path>, overrides: &[&str]) -> Result<Self> {
        let path = path.as_ref();
        let text = files::read_at_most(path, LARGEST_FILE).map_err(Error::new)?;
        Self::new(text, path.parent().unwrap_or(path), overrides)
    }

    /// As [`load`](Self::load), from a file's text. Paths are relative to the working directory.
    pub fn parse(text: &str, overrides: &[&str]) -> Result<Self> {
        if text.len() as u64 > LARGEST_FILE.0 {
            let message = format!("the cluster file is larger than the limit of {LARGEST_FILE}");
            return Err(Error::new(Diagnostic::new(message)));
        }
        Self::new(Text::new("cluster file", text), Path::new(""), overrides)
    }

    pub(crate) fn new(text: Text, folder: &Path, overrides: &[&str]) -> Result<Self> {
        let document = Document::parse(text, overrides).map_err(Error::new)?;
        Self::resolve(Source { document, folder: folder.to_owned(), packed: None })
    }

    /// This cluster with further `overrides`. The files that it names are read again.
    pub fn with(&self, overrides: &[&str]) -> Result<Self> {
        let Source { document, folder, .. } = &self.source;
        let all: Vec<_> = document.overrides().chain(overrides.iter().copied()).collect();
        Self::new(document.file().clone(), folder, &all)
    }

    fn resolve(mut source: Source) -> Result<Self> {
        loop {
            let read = |key: &str, path: &str| source.read(key, path);
            let import = |request: &ImportRequest<'_>| source.import(request);
            match cluster::Cluster::resolve(&source.document, &read, &import) {
                Ok(model) => return Ok(Self { model, source }),
                Err(error) if source.document.mend(&error) => {}
                Err(error) => return Err(Error::new(source.document.locate(error))),
            }
        }
    }

    /// The number of GPUs.
    pub fn gpus(&self) -> u32 {
        self.model.machines.gpus()
    }

    /// The names of the fabrics that commands compare unless [`Options::fabrics`] names others.
    pub fn fabrics(&self) -> Vec<String> {
        self.model.fabrics.iter().map(|fabric| fabric.name.clone()).collect()
    }

    /// What the file is allowed to say, but more often says by oversight.
    pub fn warnings(&self) -> Vec<String> {
        self.model.warnings()
    }

    pub(crate) fn model(&self) -> &cluster::Cluster {
        &self.model
    }

    pub(crate) fn document(&self) -> &Document {
        &self.source.document
    }

    /// The fabrics that `options` ask for, each once, ready for [`cluster::Cluster::build`].
    pub(crate) fn select(&self, options: &Options) -> model::Result<Vec<FabricSpec>> {
        let own = self.model.fabrics.iter().map(|fabric| fabric.name.as_str());
        let known: Vec<_> = own.chain(PRESETS.names()).collect();
        let name = |name: &String| respelt(name, known.iter().copied()).to_owned();
        self.model.select(&options.fabrics.iter().map(name).collect::<Vec<_>>())
    }

    /// The cluster file, and every file that it names.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let Source { document, .. } = &self.source;
        let named = document.texts().into_iter().map(|(key, text)| self.source.path(&key, text));
        named.chain([document.file().name.as_str().into()]).filter(|path| path.is_file())
    }

    /// Whether the file names its fabrics, and does not leave it to the presets.
    pub(crate) fn lists_fabrics(&self) -> bool {
        self.source.document.file_has("fabrics")
    }

    /// Whether the user describes the job, and does not leave it to be chosen.
    pub(crate) fn has_job(&self) -> bool {
        self.source.document.file_has("job") || self.overrides("job")
    }

    /// Whether an override sets `key`, or anything in it.
    pub(crate) fn overrides(&self, key: &str) -> bool {
        self.source.document.is_overridden(key)
    }

    /// Reads the file at `path`, which is the value of `key`.
    pub(crate) fn read(&self, key: &str, path: &str) -> model::Result<Text> {
        self.source.read(key, path)
    }

    /// Turns the key that `diagnostic` blames into a place in the file or on the command line.
    pub(crate) fn locate(&self, diagnostic: Diagnostic) -> Error {
        Error::new(self.source.document.locate(diagnostic))
    }
}

impl Source {
    fn read(&self, key: &str, path: &str) -> model::Result<Text> {
        let path = self.path(key, path);
        let packed = self.packed.as_ref().map(|packed| Ok(packed.read(&path)?.swap_remove(0)));
        packed.unwrap_or_else(|| files::read(&path)).map_err(|error| error.at_key(key))
    }

    fn import(&self, request: &ImportRequest<'_>) -> model::Result<Imported> {
        let file = self.read("topology.file", request.file)?;
        let tables = request.tables.map(|path| self.path(TABLES, path)).map(|path| {
            self.packed
                .as_ref()
                .map_or_else(|| files::read_each(&path), |packed| packed.read(&path))
        });
        let tables = tables.transpose().map_err(|error| error.at_key(TABLES))?;
        fabricwright_ops::import::import(&file, &tables.unwrap_or_default(), request)
    }

    fn path(&self, key: &str, path: &str) -> PathBuf {
        let folder = if self.document.is_overridden(key) { Path::new("") } else { &self.folder };
        folder.join(path)
    }
}
