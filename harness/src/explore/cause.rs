//! What failures are grouped by: the violation, and what the sink had just had to do.

use std::fmt;

use crate::check::{Kind, Verdict};
use crate::history::{Api, What};
use crate::run::Played;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Cause {
    pub kind: Kind,
    setting: Setting,
}

/// The gravest thing that the run's faults made the sink go through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Setting {
    NoFault,
    Retry,
    Abort,
    Restart,
    Replacement,
}

impl Cause {
    /// `None` unless the run failed. `kind` is the violation that matters, if it is known.
    pub fn of(played: &Played, kind: Option<Kind>) -> Option<Self> {
        let violations = &played.judgement.violations;
        // What else a zombie breaks depends on its race with the replacement.
        let first = violations.iter().find(|it| it.kind == Kind::Zombie).or(violations.first());
        let first = first.filter(|_| played.judgement.verdict == Verdict::Fail)?;
        let events = played.history.events.iter().map(|event| &event.what);
        let settings = events.skip_while(|what| !matches!(what, What::Triggered { .. })).map(
            |what| match what {
                What::Started { replaces: Some(_), .. } => Setting::Replacement,
                What::Started { .. } => Setting::Restart,
                What::Request(request)
                    if request.api == Api::EndTxn && request.commit == Some(false) =>
                {
                    Setting::Abort
                }
                _ => Setting::Retry,
            },
        );
        Some(Self {
            kind: kind.unwrap_or(first.kind),
            setting: settings.max().unwrap_or(Setting::NoFault),
        })
    }

    /// A violation that needs no fault explains every other of its kind.
    pub fn explains(self, other: Self) -> bool {
        self.kind == other.kind && [Setting::NoFault, other.setting].contains(&self.setting)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let setting = match self.setting {
            Setting::NoFault => "with no fault",
            Setting::Retry => "after a fault",
            Setting::Abort => "after an abort",
            Setting::Restart => "after a restart",
            Setting::Replacement => "after a replacement",
        };
        write!(f, "{} {setting}", self.kind)
    }
}
