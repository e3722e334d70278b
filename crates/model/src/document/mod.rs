//! A TOML file with its `--set` overrides, which remembers where each key was written.

mod assignment;
mod key;
mod syntax;
mod typed;

use std::ops::Range;

use assignment::Assignment;
pub use assignment::list_items;
pub(crate) use key::quoted;
use key::{Key, Step};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};
pub(crate) use typed::{keys_of, typed};

use crate::diagnostic::closest;
use crate::text::Text;
use crate::{Diagnostic, Result};

/// A file and its overrides, not yet given any meaning.
#[derive(Clone, Debug)]
pub struct Document {
    file: Text,
    assignments: Vec<Assignment>,
    /// The file's own top-level keys.
    sections: Vec<String>,
    merged: Table,
    mends_left: usize,
}

impl Document {
    /// Parses `file`, then applies each `KEY=VALUE` of `overrides` in turn.
    pub fn parse(file: Text, overrides: &[&str]) -> Result<Self> {
        let table: Table = file.text.parse().map_err(|error| syntax::explain(&file, &error))?;
        let sections = table.keys().cloned().collect();
        let mut root = Value::Table(table);
        let assignments = overrides.iter().map(|text| Assignment::apply(text, &mut root));
        let assignments = assignments.collect::<Result<_>>()?;
        let mends_left = most_mends(&root);
        let Value::Table(merged) = root else { unreachable!("every key begins with a name") };
        Ok(Self { file, assignments, sections, merged, mends_left })
    }

    /// The file as it was read.
    pub fn file(&self) -> &Text {
        &self.file
    }

    /// Each override's `KEY=VALUE`.
    pub fn overrides(&self) -> impl Iterator<Item = &str> {
        self.assignments.iter().map(Assignment::text)
    }

    /// The file's values, with the overrides in place.
    pub(crate) fn table(&self) -> &Table {
        &self.merged
    }

    /// Every value that is text, with its key.
    pub fn texts(&self) -> Vec<(String, &str)> {
        let text_at = |key: &str| {
            let steps = Key::parse(key)?.0;
            let (Step::Name(section), rest) = steps.split_first()? else { return None };
            let value = rest.iter().try_fold(self.merged.get(section)?, |value, step| match step {
                Step::Name(name) => value.get(name),
                Step::Index(index) => value.get(*index),
            });
            value?.as_str()
        };
        let keys = leaves(&self.merged).into_iter();
        keys.filter_map(|key| text_at(&key).map(|text| (key, text))).collect()
    }

    /// Whether the file itself has `section`.
    pub fn file_has(&self, section: &str) -> bool {
        self.sections.iter().any(|name| name == section)
    }

    /// Whether an override set `key`, or anything in it.
    pub fn is_overridden(&self, key: &str) -> bool {
        let Some(key) = Key::parse(key) else { return false };
        self.assignments.iter().any(|set| set.key.holds(&key) || key.holds(&set.key))
    }

    /// Respells the value that `diagnostic` blames, if that is all it takes, and says whether it did.
    pub fn mend(&mut self, diagnostic: &Diagnostic) -> bool {
        let key = diagnostic.key().filter(|_| self.mends_left > 0).and_then(Key::parse);
        let Some(Value::String(text)) = key.and_then(|key| key.value_in(&mut self.merged)) else {
            return false;
        };
        self.mends_left -= 1;
        diagnostic.respelling_of(text).map(|meant| meant.clone_into(text)).is_some()
    }

    /// Points `diagnostic` at where its key was written, or else at the table that lacks it.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        let key = diagnostic.key().filter(|_| !diagnostic.is_located()).and_then(Key::parse);
        let Some(key) = key else { return diagnostic };
        let the_name = diagnostic.blames_name();
        if let Some(set) = self.assignments.iter().rfind(|set| set.key.holds(&key)) {
            return set.blame(diagnostic, the_name && set.key == key);
        }
        // Failing that, an override of something in the key or beside it may be nearer than the file.
        let written = self.nearest(&key, the_name);
        let beyond =
            written.as_ref().map_or(0, |(depth, _)| *depth).max(key.0.len().saturating_sub(2));
        let nearest_set = self.assignments.iter().max_by_key(|set| set.key.shared_steps(&key));
        match (nearest_set.filter(|set| set.key.shared_steps(&key) > beyond), written) {
            (Some(set), _) => set.blame(diagnostic, true),
            (_, Some((_, span))) => diagnostic.at_span(&self.file.name, &self.file.text, span),
            _ => diagnostic,
        }
    }

    /// How many steps of `key` the file has, and where the last of them is.
    fn nearest(&self, key: &Key, the_name: bool) -> Option<(usize, Range<usize>)> {
        let root = DeValue::Table(DeTable::parse(&self.file.text).ok()?.into_inner());
        let (mut parent, mut found) = (&root, None);
        for (depth, step) in (1..).zip(&key.0) {
            let child = match (parent, step) {
                (DeValue::Table(table), Step::Name(name)) => {
                    table.get_key_value(name.as_str()).map(|(name, value)| (name.span(), value))
                }
                (DeValue::Array(list), Step::Index(index)) => {
                    list.get(*index).map(|value| (value.span(), value))
                }
                _ => None,
            };
            let Some((name, value)) = child else { break };
            parent = value.get_ref();
            found = Some((depth, if the_name || parent.is_table() { name } else { value.span() }));
        }
        found
    }
}

/// How many parts of `value` may be read otherwise than they are written. Each costs a pass over all.
fn most_mends(value: &Value) -> usize {
    fn size(value: &Value) -> usize {
        1 + match value {
            Value::Table(table) => table.values().map(size).sum(),
            Value::Array(list) => list.iter().map(size).sum(),
            _ => 0,
        }
    }
    (50_000 / size(value)).clamp(4, 200)
}

/// Lays `top` over `base`: tables merge key by key, and any other value replaces the old one.
pub(crate) fn overlay(base: &mut Table, top: &Table) {
    for (name, value) in top {
        match (base.get_mut(name), value) {
            (Some(Value::Table(base)), Value::Table(top)) => overlay(base, top),
            _ => drop(base.insert(name.clone(), value.clone())),
        }
    }
}

/// The key of every value in `table` that holds no further keys.
pub(crate) fn leaves(table: &Table) -> Vec<String> {
    fn collect(key: String, value: &Value, found: &mut Vec<String>) {
        match value {
            Value::Table(table) if !table.is_empty() => {
                found.extend(leaves(table).iter().map(|inner| format!("{key}.{inner}")));
            }
            Value::Array(list) if list.iter().any(Value::is_table) => {
                for (place, item) in list.iter().enumerate() {
                    collect(format!("{key}[{place}]"), item, found);
                }
            }
            _ => found.push(key),
        }
    }
    let mut found = Vec::new();
    table.iter().for_each(|(name, value)| collect(quoted(name), value, &mut found));
    found
}

/// Gives an unknown key a better remedy if it, or a near miss, is among the dotted keys `known`.
pub(crate) fn suggest_place(error: Diagnostic, known: &[String]) -> Diagnostic {
    let settled = error.remedy().is_some_and(|help| help.starts_with("did you mean"));
    let Some(key) = error.key().filter(|_| error.blames_name()) else { return error };
    let last = |key: &'_ str| key.rsplit('.').next().unwrap_or_default().to_owned();
    let names: Vec<String> = known.iter().map(|key| last(key)).collect();
    let name = last(key);
    let near = closest(&name, names.iter().map(String::as_str));
    let meant = near.filter(|near| *near == name || !settled);
    let places = known.iter().filter(|key| Some(last(key).as_str()) == meant);
    let places: Vec<_> = places.map(|place| format!("`{place}`")).collect();
    if places.is_empty() {
        error
    } else {
        error.help(format!("did you mean {}?", places.join(" or ")))
    }
}
