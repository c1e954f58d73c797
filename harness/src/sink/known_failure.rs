//! One entry of a sink file's `known_failures`.

use schemars::JsonSchema;
use serde_json::Value;

use crate::check::{Kind, Verdict};
use crate::document::{ValidationError, typed};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct KnownFailure {
    pub kinds: Vec<Kind>,
    /// The failure is a race, so a pass does not show that it has been fixed.
    pub may_pass: bool,
}

impl KnownFailure {
    pub(super) fn read(listed: Value) -> Result<Self, ValidationError> {
        let Value::Array(mut words) = listed else {
            return Ok(Self { kinds: vec![typed(listed)?], may_pass: false });
        };
        let may_pass = words.iter().any(|word| word == "pass");
        words.retain(|word| word != "pass");
        Ok(Self { kinds: typed(words.into())?, may_pass })
    }

    /// The violations that a run with this verdict was expected to show.
    pub fn expected(&self, verdict: Verdict) -> Vec<Kind> {
        if self.may_pass && verdict == Verdict::Pass { Vec::new() } else { self.kinds.clone() }
    }
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the schema")]
pub(super) enum OneOrMore {
    One(Kind),
    More(Vec<Outcome>),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes the schema")]
pub(super) enum Outcome {
    Violation(Kind),
    Pass(#[schemars(extend("const" = "pass"))] String),
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::always(json!("lost"), Verdict::Pass, &[Kind::Lost])]
    #[case::race_missed(json!(["lost", "pass"]), Verdict::Pass, &[])]
    #[case::race_hit(json!(["pass", "lost"]), Verdict::Fail, &[Kind::Lost])]
    #[case::excuses_nothing(json!(["pass"]), Verdict::Fail, &[])]
    fn a_race_may_pass(#[case] listed: Value, #[case] verdict: Verdict, #[case] kinds: &[Kind]) {
        assert_eq!(KnownFailure::read(listed).unwrap().expected(verdict), kinds);
    }
}
