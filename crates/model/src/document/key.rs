//! The path of a value in a cluster file, such as `faults[2].link`.

use std::fmt;

use toml::{Table, Value};

/// One step down from a table or a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Name(String),
    Index(usize),
}

/// A whole path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Key(pub(super) Vec<Step>);

impl Key {
    /// Reads names joined by dots, quoted where they hold one, and indices in brackets.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (mut steps, mut rest) = (Vec::new(), text.trim());
        loop {
            let (name, after) = match rest.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
            };
            steps.push(Step::Name(Some(name).filter(|name| !name.is_empty())?.to_owned()));
            rest = after;
            while let Some(bracketed) = rest.strip_prefix('[') {
                let (index, after) = bracketed.split_once(']')?;
                steps.push(Step::Index(index.parse().ok()?));
                rest = after;
            }
            if rest.is_empty() {
                return Some(Self(steps));
            }
            rest = rest.strip_prefix('.')?;
        }
    }

    /// The value that this leads to from `root`.
    pub(super) fn value_in<'a>(&self, root: &'a mut Table) -> Option<&'a mut Value> {
        let (Step::Name(first), rest) = self.0.split_first()? else { return None };
        rest.iter().try_fold(root.get_mut(first)?, |value, step| match step {
            Step::Name(name) => value.get_mut(name),
            Step::Index(index) => value.get_mut(*index),
        })
    }

    /// Whether this is `other`, or a table or list that holds it.
    pub(super) fn holds(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    /// How many steps lead to both.
    pub(super) fn shared_steps(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).take_while(|(mine, theirs)| mine == theirs).count()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(place, step)| match step {
            Step::Name(name) => write!(f, "{}{}", if place > 0 { "." } else { "" }, quoted(name)),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// `name` as one step of a key.
pub(crate) fn quoted(name: &str) -> String {
    if name.contains(['.', '[', ' ']) { format!("\"{name}\"") } else { name.to_owned() }
}
