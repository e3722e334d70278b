//! Reads TOML values into their types, and puts serde's complaints into a user's words.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::{Table, Value};

use super::key::{Key, Step};
use super::most_mends;
use crate::{Diagnostic, Result, numbers};

/// Reads `value`. An error blames a key relative to it.
pub(crate) fn typed<T: DeserializeOwned>(mut value: Value) -> Result<T> {
    let mut mends_left = most_mends(&value);
    loop {
        let error = match serde_path_to_error::deserialize(value.clone()) {
            Ok(read) => return Ok(read),
            Err(error) => error,
        };
        let steps = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(Step::Index(*index)),
            Segment::Map { key } => Some(Step::Name(key.clone())),
            Segment::Enum { .. } | Segment::Unknown => None,
        });
        let (key, message) = (Key(steps.collect()), error.inner().message());
        let complaint = explain(message, &key);
        let place = value.as_table_mut().and_then(|root| key.value_in(root));
        match place.and_then(|place| Some((meaning(place, &key, message, &complaint)?, place))) {
            Some((meant, place)) if mends_left > 0 => *place = meant,
            _ => return Err(complaint),
        }
        mends_left -= 1;
    }
}

/// What a value such as `"8,192"`, `"True"` or `"2:1"` stands for, where `message` leaves no doubt.
fn meaning(written: &Value, key: &Key, message: &str, complaint: &Diagnostic) -> Option<Value> {
    let text = match written {
        Value::String(text) => text.clone(),
        // `4.000` may be four or four thousand, but `8192.0` and `1e6` are plain.
        Value::Float(number) if *number >= 1000.0 => number.to_string(),
        _ => return None,
    };
    if let Some(name) = complaint.respelling_of(&text).filter(|_| !complaint.blames_name()) {
        return Some(name.into());
    }
    let text = text.trim();
    Some(match message.strip_prefix("invalid type")?.rsplit_once(", expected ")?.1 {
        "u8" | "u16" | "u32" | "u64" | "usize" => {
            Value::Integer(numbers::whole(text)?.try_into().ok()?)
        }
        "a boolean" => Value::Boolean(text.to_lowercase().parse().ok()?),
        "f64" => Value::Float(match text.split_once(':') {
            Some((down, up)) if key.to_string().ends_with("oversubscription") => {
                down.trim().parse::<f64>().ok()? / up.trim().parse::<f64>().ok()?
            }
            // A comma here may as well be meant as a list, as in `--vary`.
            _ => text.parse().ok()?,
        }),
        _ => return None,
    })
}

/// The keys that the table `section` of a `T` takes, which serde tells only when it refuses one.
pub(crate) fn keys_of<T: DeserializeOwned>(section: Option<&str>) -> Vec<String> {
    let nest = |value, name: &str| Value::Table(Table::from_iter([(name.to_owned(), value)]));
    let probe = section.into_iter().fold(nest(Value::Integer(0), "?"), nest);
    let Err(error) = T::deserialize(probe) else { return Vec::new() };
    let known = refused(error.message(), "field").map(|(_, known)| known);
    known.into_iter().flatten().map(str::to_owned).collect()
}

/// The name that a message such as "unknown field `a`, expected `b` or `c`" refuses, and the others.
fn refused<'a>(message: &'a str, what: &str) -> Option<(&'a str, Vec<&'a str>)> {
    let (name, rest) =
        message.strip_prefix(&format!("unknown {what} `"))?.rsplit_once("`, expected")?;
    Some((name, rest.split('`').skip(1).step_by(2).collect()))
}

fn explain(message: &str, key: &Key) -> Diagnostic {
    if let Some((name, known)) = refused(message, "field") {
        return Diagnostic::unknown("key", name, known).at_name(key.to_string());
    }
    let last = key.0.iter().rev().find_map(|step| match step {
        Step::Name(name) => Some(name.as_str()),
        Step::Index(_) => None,
    });
    let last = last.unwrap_or("value");
    let mismatch = ["invalid type: ", "invalid value: "].map(|start| message.strip_prefix(start));
    let mismatch = mismatch[0].or(mismatch[1]).and_then(|rest| rest.rsplit_once(", expected "));
    let diagnostic = if let Some((name, known)) = refused(message, "variant") {
        Diagnostic::unknown(last, name, known)
    } else if let Some(name) = message.strip_prefix("missing field ") {
        Diagnostic::new(format!("missing key {name}"))
    } else if let Some((_, wanted)) = mismatch {
        Diagnostic::new(format!("`{last}` must be {}", plain(wanted)))
    } else {
        Diagnostic::new(message)
    };
    if key.0.is_empty() { diagnostic } else { diagnostic.at_key(key.to_string()) }
}

fn plain(wanted: &str) -> &str {
    match wanted {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number that is not negative",
        "f64" => "a number such as 2.5, without a comma or a unit",
        "a boolean" => "true or false",
        "a string" | "string only" => "text in quotes",
        "a sequence" => "a list, such as `[3]`, or tables under `[[double.brackets]]`",
        table if table == "a map" || table.starts_with("struct ") => "a table of keys",
        other => other,
    }
}
