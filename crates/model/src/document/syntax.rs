//! Says what is wrong with a file that is not TOML, in the words of what was typed.

use std::ops::Range;

use crate::text::Text;
use crate::{Diagnostic, numbers};

pub(super) fn explain(file: &Text, error: &toml::de::Error) -> Diagnostic {
    let span = error.span().unwrap_or_default();
    if let Some((number, span)) = number_with_commas(&file.text, span.start) {
        let help = match (numbers::real(number), numbers::whole(number)) {
            (Some(plain), _) => format!("write {plain}"),
            (_, Some(plain)) => format!("write {plain}, or a point if these are decimals"),
            _ => "write a point before decimals, and a list in [brackets]".to_owned(),
        };
        return Diagnostic::new(format!("a number cannot have a comma in it, as `{number}` has"))
            .at_span(&file.name, &file.text, span)
            .help(help);
    }
    let diagnostic = Diagnostic::new(error.message()).at_span(&file.name, &file.text, span);
    let number = diagnostic.position().map_or(0, |(_, line, _)| line - 1);
    let line = file.text.lines().nth(number).unwrap_or_default();
    let line = line.split('#').next().unwrap_or(line);
    let (name, value) = line.split_once('=').map_or(("", ""), |(a, b)| (a.trim(), b.trim()));
    if line.contains(['“', '”', '„', '‘', '’', '«']) {
        diagnostic.help("replace the curly quotes with straight ones")
    } else if value.starts_with('"') && value.contains('\\') {
        diagnostic.help("write a path with forward slashes, or in 'single quotes'")
    } else if error.message().contains("duplicate") {
        diagnostic.help("keep only one of the two")
    } else if error.message().contains("recurs") {
        diagnostic.help("no key or value of a cluster file is nested this deep")
    } else if let Some(plain) = numbers::whole(value) {
        diagnostic.help(format!("write {name} = {plain}"))
    } else if ["true", "false"].contains(&value.to_lowercase().as_str()) {
        diagnostic.help(format!("write {name} = {}", value.to_lowercase()))
    } else if !value.is_empty() && !value.starts_with(['"', '\'', '[', '{']) && !value.contains('=')
    {
        diagnostic.help(format!("text and quantities go in quotes: {name} = \"{value}\""))
    } else if name.is_empty() && line.contains(':') {
        diagnostic.help("a cluster file is TOML, not YAML or JSON: write `key = value`")
    } else {
        diagnostic.help("a cluster file is TOML: `fabricwright init` prints one")
    }
}

/// The value such as `8,192` in or right after which the parser stopped at byte `at`.
fn number_with_commas(text: &str, at: usize) -> Option<(&str, Range<usize>)> {
    let in_number = |c: char| c.is_ascii_digit() || matches!(c, ',' | '.');
    let before = text[..text.floor_char_boundary(at)].trim_end_matches([' ', ',']);
    let before = before.trim_end_matches(in_number).trim_end_matches(' ');
    let value = text[before.len()..].trim_start_matches(' ');
    let after = value.trim_start_matches(in_number);
    let number = value[..value.len() - after.len()].trim_end_matches(',');
    let start = text.len() - value.len();
    let has_unit = after.trim_start_matches(' ').starts_with(char::is_alphabetic)
        && !value[number.len()..].starts_with(',');
    (before.ends_with('=') && number.contains(',') && !has_unit)
        .then_some((number, start..start + number.len()))
}
