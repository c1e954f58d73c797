//! Notices records that librdkafka will neither deliver nor fail.
//!
//! When a topic vanishes from the metadata, librdkafka lets go of its partitions with the records
//! that wait there for a retry. No timeout and no purge reaches those, and a commit or an abort
//! waits for them for ever. Only a new client gets on.

use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode;

use crate::recovery::{Class, Failure};

/// librdkafka looks for timed-out records once a second, and later on a busy machine.
const MARGIN: Duration = Duration::from_secs(5);
/// A longer gap between two looks may be a pause of the process, in which librdkafka stood still too.
const LONGEST_STEP: Duration = Duration::from_millis(100);

pub(super) struct Standstill {
    limit: Duration,
    /// How many records were unsettled at the last look, and when that was.
    last: Option<(i32, Instant)>,
    lasted: Duration,
}

impl Standstill {
    pub fn new(delivery_timeout: Duration) -> Self {
        Self { limit: delivery_timeout + MARGIN, last: None, lasted: Duration::ZERO }
    }

    /// Call it when the client has taken a record.
    pub fn reset(&mut self) {
        self.last = None;
    }

    /// Call it while waiting for records. It fails once none has settled for too long.
    pub fn look(&mut self, unsettled: i32, now: Instant) -> Result<(), Failure> {
        self.lasted = match self.last.replace((unsettled, now)) {
            Some((before, at)) if before == unsettled && unsettled > 0 => {
                self.lasted + (now - at).min(LONGEST_STEP)
            }
            _ => Duration::ZERO,
        };
        if self.lasted <= self.limit {
            return Ok(());
        }
        let cause =
            "it holds records past their delivery timeout, and neither sends nor fails them";
        Err(Failure { class: Class::Fatal, code: RDKafkaErrorCode::Fail, cause: cause.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::nothing_settles(|_| 33, LONGEST_STEP, Some(61))]
    #[case::one_settles(|look| if look < 30 { 33 } else { 32 }, LONGEST_STEP, Some(91))]
    #[case::nothing_waits(|_| 0, LONGEST_STEP, None)]
    #[case::paused_between_looks(|_| 33, Duration::from_secs(60), Some(61))]
    fn only_time_spent_watching_the_same_records_counts(
        #[case] unsettled: fn(u32) -> i32,
        #[case] gap: Duration,
        #[case] fails_at: Option<u32>,
    ) {
        let (mut standstill, start) = (Standstill::new(Duration::from_secs(1)), Instant::now());
        let fails = |look: &u32| standstill.look(unsettled(*look), start + gap * *look).is_err();
        assert_eq!((0..200).find(fails), fails_at);
    }
}
