//! How long work reports to its caller. Engines never print.

use crate::effort::Effort;

/// Hears how far a piece of work has come.
pub trait Progress: Sync {
    /// `task` is `fraction` done, from 0 to 1.
    fn report(&self, task: &str, fraction: f64);

    /// Something to know before the work goes on, such as which of several fabrics it takes.
    fn warn(&self, text: &str);

    /// A packet run of this size is about to begin.
    fn foresee(&self, _effort: Effort) {}
}

/// Hears nothing.
#[derive(Clone, Copy, Debug)]
pub struct Silent;

impl Progress for Silent {
    fn report(&self, _: &str, _: f64) {}

    fn warn(&self, _: &str) {}
}
