//! Deliberate bugs, each a mistake that a real sink could make. They prove that a check can fail.
//!
//! A flaw is one file that wraps a part of the sound sink, which knows nothing of it.

mod forgets_expired;
mod no_replay;
mod recreates_fenced;
mod support;
mod timeout_as_failure;
mod wrapper;

use crate::parts::Parts;

static LISTED: &[&Flaw] =
    &[&timeout_as_failure::FLAW, &no_replay::FLAW, &recreates_fenced::FLAW, &forgets_expired::FLAW];

/// Shows too seldom for a check that every flaw is found.
static UNLISTED: &[&Flaw] = &[];

/// A deliberate bug in the sink.
#[derive(Debug)]
pub struct Flaw {
    name: &'static str,
    summary: &'static str,
    violations: &'static [&'static str],
    install: fn(Parts) -> Parts,
}

impl Flaw {
    /// In kebab-case. No name starts another.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The mistake, in one line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// The kinds of violation that are the right reason for it to fail.
    pub fn violations(&self) -> &'static [&'static str] {
        self.violations
    }

    pub(crate) fn install(&self, parts: Parts) -> Parts {
        (self.install)(parts)
    }
}

/// Every flaw that shows each time its fault strikes.
pub fn all() -> impl Iterator<Item = &'static Flaw> {
    LISTED.iter().copied()
}

/// The flaw of this name: one of [`all`], or `racy-checkpoint`, which shows only now and then.
pub fn named(name: &str) -> Option<&'static Flaw> {
    LISTED.iter().chain(UNLISTED).copied().find(|flaw| flaw.name == name)
}
