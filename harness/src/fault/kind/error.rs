use std::num::NonZeroU32;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::prelude::*;
use crate::document::{Span, Text};
use crate::fault::codes::Code;
use crate::fault::frame::told;
use crate::fault::realistic_errors;
use crate::history::{Api, Leg, Request, Treated, What};
use crate::proxy::Decision;
use crate::scenario::Pattern;

/// The sink gets an error code. With `phase: before` the broker never sees the request; with
/// `phase: after` it has applied it, and its success is rewritten. It strikes once, `times` times,
/// or every such request while it lasts. Where another request does the job of the one named, that
/// one gets the nearest code that a broker gives it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Error {
    /// A name such as `NOT_COORDINATOR`, or a number.
    #[schemars(example = &"NOT_COORDINATOR")]
    code: Text,
    /// Only these partitions of the request. One with none of them is passed over.
    partitions: Option<Vec<i32>>,
    /// How many requests get the error.
    times: Option<NonZeroU32>,
    /// How long each error takes to come.
    delay: Option<Span>,
    /// Allow a code that no broker gives there. A correct sink may then fail.
    #[serde(default)]
    unrealistic: bool,
}

/// A frame that waits for its error, and the request that it is or answers.
type Caught = (Arc<Request>, oneshot::Sender<Treatment>);

#[async_trait]
impl Fault for Error {
    fn profile(&self) -> Profile {
        Profile { strikes: Strikes::Frame, lasting: Lasting::Optional, ..Profile::default() }
    }

    fn validate(&self, fault: &PlannedFault, scenario: &ScenarioFile) -> Result<(), Objection> {
        let code = Code::parse(&self.code.0)?;
        let Some(&Pattern { api, leg, .. }) = fault.when.pattern() else { return Ok(()) };
        if realistic_errors(api, leg).is_empty() {
            return Err(Objection::new("when.request", format!("`error` cannot answer {api}"))
                .help(
                    "name Produce, OffsetCommit, FindCoordinator or a request of a transaction",
                ));
        }
        if let Some(partitions) = &self.partitions {
            let objection =
                |cause: String| Objection::new("partitions", cause).help("remove `partitions`");
            match (api, leg) {
                _ if partitions.is_empty() => {
                    return Err(objection("the list is empty".to_owned()));
                }
                (Api::AddPartitionsToTxn, Leg::Reply) => {
                    return Err(objection("a broker adds all partitions or none".to_owned()));
                }
                (
                    Api::Produce
                    | Api::AddPartitionsToTxn
                    | Api::TxnOffsetCommit
                    | Api::OffsetCommit,
                    _,
                ) => {}
                _ => return Err(objection(format!("{api} names no partitions"))),
            }
            for (place, partition) in partitions.iter().enumerate() {
                let known = scenario.workload.has_partition(*partition);
                known.map_err(|objection| objection.within(format!("partitions.{place}")))?;
            }
        }
        if self.unrealistic { Ok(()) } else { code.check_realistic(api, leg) }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let struck = strike.fault.when.pattern().cloned().zip(strike.request.clone());
        let (pattern, request) = struck.ok_or("no request was struck")?;
        let (api, leg) = (request.api, pattern.leg);
        let mut code = Code::parse(&self.code.0).map_err(|objection| objection.message)?;
        if !self.unrealistic {
            code = code.for_stand_in(pattern.api, api, leg);
        }
        let same_partitions = api == pattern.api || !request.offsets.is_empty();
        let partitions = self.partitions.clone().filter(|_| same_partitions);
        let error = || Treatment::Error { code: code.0, partitions: partitions.clone() };

        let (catch, mut caught) = mpsc::unbounded_channel::<Caught>();
        strike.frame.take().map(|frame| catch.send((request, frame)));
        let pattern = Pattern { batch: None, ..pattern };
        strike.rule(move |frame| {
            (frame.request.api == api && frame.is(&pattern)).then(|| {
                let (sender, treatment) = oneshot::channel();
                catch.send((frame.request.clone(), sender)).ok();
                Decision::Later(treatment)
            })
        });

        let journal = strike.stage.journal.clone();
        // Gives the frame back if it can take the error, so that the caller says when it does.
        let prepare = async |(request, frame): Caught| {
            if partitions.as_ref().is_some_and(|chosen| !may_name(&request, chosen)) {
                return None;
            }
            if let Some(Span(delay)) = self.delay {
                tokio::time::sleep(delay).await;
            }
            if api != Api::AddPartitionsToTxn || partitions.is_none() {
                return (!frame.is_closed()).then_some((request, Some(frame)));
            }
            // The history does not keep this request's partitions, so only trying tells.
            let mut events = journal.upcoming();
            frame.send(error()).ok()?;
            let replaced = events.find(|event| match event.what {
                What::Treated { request: id, treated, .. } if id == request.id => {
                    matches!(treated, Treated::Replaced | Treated::Discarded)
                        .then_some(treated == Treated::Replaced)
                }
                What::Reply(ref reply) if reply.request == request.id => Some(false),
                What::Disconnected { connection, .. } if connection == request.connection => {
                    Some(false)
                }
                _ => None,
            });
            replaced.await.then_some((request, None))
        };

        let (request, mut last) = loop {
            let Some(next) = strike.touch(&mut caught).await else { return Ok(()) };
            if let Some(ready) = prepare(next).await {
                break ready;
            }
        };
        let how =
            if leg == Leg::Request { "was answered with" } else { "landed, but was answered with" };
        strike.fired_and_waits(format!("{} {how} {code}", told(&request)));
        let times = strike.times(self.times);
        let the_rest = async {
            for _ in 1..times {
                last.take().map(|frame| frame.send(error()));
                while let Some(next) = caught.recv().await {
                    if let Some((_, frame)) = prepare(next).await {
                        last = frame;
                        break;
                    }
                }
            }
        };
        let outcome = strike.lasts_until(the_rest).await;
        // The last error goes out once the faults that wait for this one are armed.
        let error = error();
        strike.when_lifted(move || drop((last.map(|frame| frame.send(error)), caught)));
        outcome
    }
}

fn may_name(request: &Request, chosen: &[i32]) -> bool {
    let written = request.writes.iter().map(|write| write.partition);
    let mut named = written.chain(request.offsets.iter().map(|offset| offset.partition));
    request.api == Api::AddPartitionsToTxn || named.any(|partition| chosen.contains(&partition))
}
