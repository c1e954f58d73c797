//! A schedule: moves at steps, each in the recovery from the one before. It becomes an ordinary scenario.

use std::fmt;

use serde_json::{Value, json};

use super::ground::Ground;
use super::moves::Move;
use super::step::Step;
use crate::document::{Objection, typed};
use crate::history::{BatchId, Leg};
use crate::scenario::Scenario;

#[derive(Debug, Clone)]
pub(super) struct Schedule {
    pub ground: Ground,
    pub placements: Vec<Placement>,
}

#[derive(Debug, Clone)]
pub(super) struct Placement {
    pub step: Step,
    pub batch: BatchId,
    pub action: Move,
}

impl Schedule {
    pub fn on(ground: Ground) -> Self {
        Self { ground, placements: Vec::new() }
    }

    pub fn then(&self, placement: Placement) -> Self {
        Self { ground: self.ground, placements: [&self.placements[..], &[placement]].concat() }
    }

    pub fn scenario(&self) -> Result<Scenario, Objection> {
        let mut file = self.ground.scenario();
        let mut faults = file["faults"].as_array().cloned().unwrap_or_default();
        let mut previous = None;
        for Placement { step, batch, action } in &self.placements {
            let mut when = step.when(*batch);
            if let Some(leg) = action.leg {
                when["phase"] = json!(if leg == Leg::Request { "before" } else { "after" });
            }
            if let Some(previous) = previous {
                when["after"] = json!(previous);
            }
            let number = faults.len() + 1;
            faults.extend(action.faults(when, *batch, number));
            previous = Some(number);
            if let Some((key, time)) = action.timeout {
                file["timeouts"][key] = json!(time);
            }
            if action.is_late {
                file["proves"] = json!(["late_request"]);
            }
        }
        file["faults"] = Value::Array(faults);
        Scenario::from_file(&format!("explore/{self}"), typed(file)?)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let told: Vec<String> = self.placements.iter().map(ToString::to_string).collect();
        let faults = if told.is_empty() { "no fault".to_owned() } else { told.join(", then ") };
        write!(f, "{faults}{}", self.ground.told())
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step, batch, action } = self;
        match action.leg {
            Some(Leg::Request) => write!(f, "{} before {step} of batch {batch}", action.name),
            Some(Leg::Reply) => write!(f, "{} after {step} of batch {batch}", action.name),
            None => write!(f, "{} after batch {batch}", action.name),
        }
    }
}
