//! What the checks need of a page of Markdown.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

use crate::harness::root;

/// A block of code. Its fence names the language, and may add one word.
pub(super) struct Block {
    pub(super) language: String,
    pub(super) label: Option<String>,
    pub(super) text: String,
}

#[derive(Default)]
pub(super) struct Page {
    /// From the root of the repository.
    pub(super) path: PathBuf,
    pub(super) blocks: Vec<Block>,
    /// The code within sentences and tables.
    pub(super) spans: Vec<String>,
    pub(super) links: Vec<String>,
    pub(super) anchors: Vec<String>,
}

impl Page {
    /// The README, and then the pages of `docs/`.
    pub(super) fn all() -> Vec<Self> {
        let files = std::fs::read_dir(root().join("docs")).unwrap();
        let mut paths: Vec<_> =
            files.map(|file| Path::new("docs").join(file.unwrap().file_name())).collect();
        paths.retain(|path| path.extension().is_some_and(|kind| kind == "md"));
        paths.sort();
        [PathBuf::from("README.md")].into_iter().chain(paths).map(Self::read).collect()
    }

    pub(super) fn read(path: PathBuf) -> Self {
        let markdown = std::fs::read_to_string(root().join(&path)).unwrap();
        let mut page = Self { path, ..Self::default() };
        // What has been read since the last heading or block began.
        let (mut text, mut fence) = (String::new(), String::new());
        for event in TextMergeStream::new(Parser::new_ext(&markdown, Options::ENABLE_TABLES)) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    fence = match kind {
                        CodeBlockKind::Fenced(words) => words.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => {
                    let mut words = fence.split_whitespace().map(str::to_owned);
                    let (language, label) = (words.next().unwrap_or_default(), words.next());
                    page.blocks.push(Block { language, label, text: text.clone() });
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Code(code) => {
                    text.push_str(&code);
                    page.spans.push(code.into_string());
                }
                Event::Text(words) => text.push_str(&words),
                _ => {}
            }
        }
        page
    }

    pub(super) fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }
}

impl Block {
    /// Each command of a shell block, with the lines that a backslash joins to it.
    pub(super) fn commands(&self) -> Vec<String> {
        let joined = self.text.replace("\\\n", " ");
        joined.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
