//! What must hold of every refusal.

use std::fmt::Display;

use fabricwright_model::Diagnostic;
use fabricwright_model::text::Text;

/// An error of the public crate or of its parts.
pub trait Refusal: Display {
    /// The blamed file, line and column.
    fn place(&self) -> Option<(&str, usize, usize)>;
}

impl Refusal for Diagnostic {
    fn place(&self) -> Option<(&str, usize, usize)> {
        self.position()
    }
}

impl Refusal for fabricwright::Error {
    fn place(&self) -> Option<(&str, usize, usize)> {
        self.position()
    }
}

/// The value, unless it is an error. That must render, and blame no line that `files` lack.
pub fn accepted<T>(result: Result<T, impl Refusal>, files: &[Text]) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    let shown = error.to_string();
    assert!(shown.starts_with("error: "), "{shown}");
    let (name, line, _) = error.place()?;
    let file = files.iter().find(|file| file.name == name)?;
    assert!((1..=file.text.split('\n').count()).contains(&line), "no such line:\n{shown}");
    assert!(shown.contains(&format!("{name}:{line}")), "the place is not shown:\n{shown}");
    None
}
