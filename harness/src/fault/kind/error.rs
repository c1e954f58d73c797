use std::num::NonZeroU32;
use std::sync::Arc;

use futures::future::OptionFuture;
use tokio::sync::{mpsc, oneshot};

use super::prelude::*;
use crate::document::{DurationValue, Text};
use crate::fault::codes::Code;
use crate::fault::frame::describe_request;
use crate::fault::realistic_errors;
use crate::history::{Api, Direction, Request};
use crate::proxy::Decision;
use crate::spec::{Pattern, Topic};

/// The sink gets an error code. With `phase: before`, the broker never sees the request. With
/// `phase: after`, the broker applies the request, and the error replaces its reply. One request
/// fails by default. With `until` or `for`, every matching request fails until the fault is
/// cleared. If the fault fires on an equivalent request, that request gets the closest code that a
/// broker could give it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Error {
    /// The error code, as a name such as `NOT_COORDINATOR` or as a number.
    #[schemars(example = &"NOT_COORDINATOR")]
    code: Text,
    /// Fail only these partitions. The fault ignores a request that has none of them.
    partitions: Option<Vec<i32>>,
    /// How many requests get the error. If the sink hangs up on one first, the next takes its place.
    times: Option<NonZeroU32>,
    /// How long the sink waits for each error.
    delay: Option<DurationValue>,
    /// Allow a code that no real broker gives to this request in this phase. A correct sink may
    /// then fail.
    #[serde(default)]
    unrealistic: bool,
}

/// A frame that waits for its error, and the request that it is or answers.
type HeldFrame = (Arc<Request>, oneshot::Sender<Treatment>);

#[async_trait]
impl Fault for Error {
    fn profile(&self) -> Profile {
        Profile {
            trigger_kind: TriggerKind::Frame,
            end_rule: EndRule::Optional,
            ..Profile::default()
        }
    }

    fn validate(
        &self,
        fault: &PlannedFault,
        scenario: &ScenarioFile,
    ) -> Result<(), ValidationError> {
        let code = Code::parse(&self.code.0)?;
        let Some(pattern) = fault.when.pattern() else { return Ok(()) };
        let Pattern { api, direction, .. } = *pattern;
        let has_records = pattern.batch.is_some() || pattern.topic != Topic::Any;
        if api == Api::Fetch && (direction == Direction::Request || !has_records) {
            return Err(ValidationError::new(
                "when",
                "an error takes the place of fetched records",
            )
            .help("write `phase: after`, and a `batch` or a `topic`"));
        } else if (api, direction) == (Api::OffsetFetch, Direction::Reply) {
            return Err(ValidationError::new("when.phase", "an OffsetFetch changes nothing")
                .help("remove `phase`"));
        }
        if realistic_errors(api, direction).is_empty() {
            return Err(ValidationError::new(
                "when.request",
                format!("`error` does not support {api} requests"),
            )
            .help(
                "use Produce, Fetch, FindCoordinator, or a request of a transaction or a group",
            ));
        }
        if let Some(partitions) = &self.partitions {
            let invalid = |cause: String| {
                ValidationError::new("partitions", cause).help("remove `partitions`")
            };
            match (api, direction) {
                _ if partitions.is_empty() => {
                    return Err(invalid("the list is empty".to_owned()));
                }
                (Api::AddPartitionsToTxn, Direction::Reply) => {
                    return Err(invalid("a broker adds all partitions or none".to_owned()));
                }
                (
                    Api::Produce
                    | Api::AddPartitionsToTxn
                    | Api::TxnOffsetCommit
                    | Api::OffsetCommit,
                    _,
                ) => {}
                _ => return Err(invalid(format!("{api} requests have no partitions"))),
            }
            for (index, partition) in partitions.iter().enumerate() {
                let known = scenario.workload.has_partition(*partition);
                known.map_err(|invalid| invalid.within(format!("partitions.{index}")))?;
            }
        }
        if self.unrealistic { Ok(()) } else { code.check_realistic(api, direction) }
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        if injection.matched_sql() {
            return injection.fail_statement().await;
        }
        let matched = injection.fault.when.pattern().cloned().zip(injection.request.clone());
        let (pattern, request) = matched.ok_or("the trigger matched no request")?;
        let (api, direction) = (request.api, pattern.direction);
        let mut code = Code::parse(&self.code.0).map_err(|invalid| invalid.message)?;
        if !self.unrealistic {
            code = code.for_equivalent(pattern.api, api, direction);
        }
        let same_partitions = api == pattern.api || !request.offsets.is_empty();
        let partitions = self.partitions.clone().filter(|_| same_partitions);

        let (queue, mut queued) = mpsc::unbounded_channel::<HeldFrame>();
        injection.frame.take().map(|frame| queue.send((request, frame)));
        let pattern = Pattern { batch: None, ..pattern };
        injection.add_frame_rule(move |frame| {
            let is_empty = api == Api::Fetch && frame.reply.is_none_or(|it| it.fetched.is_empty());
            (frame.request.api == api && !is_empty && frame.matches(&pattern)).then(|| {
                let (sender, treatment) = oneshot::channel();
                queue.send((frame.request.clone(), sender)).ok();
                Decision::Later(treatment)
            })
        });

        // Returns the frame if the error may apply to it, so that the caller decides when to send it.
        let prepare = async |(request, frame): HeldFrame| {
            if partitions.as_ref().is_some_and(|chosen| !may_include_any(&request, chosen)) {
                return None;
            }
            if let Some(DurationValue(delay)) = self.delay {
                tokio::time::sleep(delay).await;
            }
            (!frame.is_closed()).then_some((request, frame))
        };
        // The history does not record this request's partitions, so the only way to know whether
        // the error applies is to send it.
        let must_try = api == Api::AddPartitionsToTxn && partitions.is_some();
        let arm_next_faults = injection.arm_next_faults();
        // Sends at once. The result says whether the proxy applied the error.
        let send = |frame: oneshot::Sender<Treatment>, is_last: bool| {
            if is_last && !must_try {
                arm_next_faults();
            }
            let (applied, was_applied) = oneshot::channel();
            let (partitions, applied) = (partitions.clone(), Some(applied));
            frame.send(Treatment::Error { code: code.0, partitions, applied }).ok();
            async { was_applied.await.is_ok() }
        };

        let (request, unsent) = loop {
            let Some(next) = injection.wait_for_hit(&mut queued).await else { return Ok(()) };
            let Some((request, frame)) = prepare(next).await else { continue };
            if !must_try {
                break (request, Some(frame));
            } else if send(frame, false).await {
                break (request, None);
            }
        };
        let how = if direction == Direction::Request || api == Api::Fetch {
            "was answered with"
        } else {
            "landed, but was answered with"
        };
        injection.fired_on_first_hit(format!("{} {how} {code}", describe_request(&request)));
        let mut left = injection.times(self.times);
        let first = OptionFuture::from(unsent.map(|frame| send(frame, left == 1)));
        let all_errors = async {
            left -= u32::from(first.await.unwrap_or(true));
            while left > 0
                && let Some(next) = queued.recv().await
            {
                if let Some((_, frame)) = prepare(next).await {
                    left -= u32::from(send(frame, left == 1).await);
                }
            }
        };
        let outcome = injection.wait_for_end_or(all_errors).await;
        injection.when_cleared(move || drop(queued));
        outcome
    }
}

fn may_include_any(request: &Request, chosen: &[i32]) -> bool {
    let written = request.writes.iter().map(|write| write.partition);
    let mut named = written.chain(request.offsets.iter().map(|offset| offset.partition));
    request.api == Api::AddPartitionsToTxn || named.any(|partition| chosen.contains(&partition))
}
