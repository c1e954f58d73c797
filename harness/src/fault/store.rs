//! Triggers and ends for a sink whose records are not in topics.
//!
//! A trigger names a request of Kafka, and fires on the one that does its job for this sink:
//!
//! | Named | Output in PostgreSQL | Output in a store with no proxy |
//! |---|---|---|
//! | Produce | a write | the Fetch that follows the batch's arrival |
//! | EndTxn | a commit | the offset commit, or else that Fetch |
//! | an offset commit, if it sends none | a commit | that Fetch |

use std::future::pending;
use std::time::Duration;

use tokio::time::sleep;

use super::frame::Frame;
use super::{FaultError, Injection};
use crate::history::{Api, EventKind, Request, Sql, Store};
use crate::proxy::Treatment;
use crate::spec::{Outcome, Pattern, Topic};

/// For how long a new instance may skip locked rows, or stand by, before the holder is let go.
const STANDING_BY: Duration = Duration::from_secs(10);

/// Where a sink's records are, as far as the proxy can tell.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Places {
    pub input: Store,
    /// `Postgres` also if a command reads the database.
    pub output: Store,
}

impl Frame<'_> {
    /// `None` where Kafka's own rules decide.
    pub(super) fn matches_in_store(&self, pattern: &Pattern) -> Option<bool> {
        let (request, labeller) = (self.request, self.labeller);
        let Places { input, output } = labeller.places;
        let names_offsets = matches!(pattern.api, Api::OffsetCommit | Api::TxnOffsetCommit);
        let names_output = pattern.api == Api::Produce && pattern.topic == Topic::Output;
        let names_commit = pattern.api == Api::EndTxn && pattern.outcome != Outcome::Abort;
        if let Some(sql) = &request.sql {
            return Some(self.matches_sql(pattern, sql, names_output, names_offsets));
        }
        let stores_position = labeller.stores_position;
        match (output, request.api) {
            (Store::Command | Store::Verified, Api::OffsetCommit) if names_commit => {
                Some(self.has_reached(pattern))
            }
            (Store::Command | Store::Verified, Api::Fetch)
                if names_output || !stores_position && (names_commit || names_offsets) =>
            {
                let received = labeller.received_before(&request.positions);
                Some(received.is_some() && received >= pattern.batch)
            }
            // A relay with no transactions, and its position in a topic that is not known.
            (Store::Topic, Api::Produce) if input != Store::Topic && names_offsets => {
                let is_output =
                    request.writes.iter().any(|it| labeller.topics.is_output(&it.topic));
                (is_output && request.transactional_id.is_none() && !stores_position)
                    .then(|| self.has_reached(pattern))
            }
            _ => None,
        }
    }

    fn matches_sql(&self, pattern: &Pattern, sql: &Sql, output: bool, offsets: bool) -> bool {
        let commits = self.request.api == Api::SqlCommit;
        let has_rows = self.labeller.places.output == Store::Postgres;
        let is_it = match (pattern.api, pattern.outcome) {
            (Api::SqlBegin, _) => sql.begins,
            (Api::SqlWrite, _) => sql.writes,
            _ if output => has_rows && sql.writes,
            _ if offsets => commits && !self.labeller.stores_position,
            (Api::EndTxn, Outcome::Commit) => has_rows && commits,
            (Api::EndTxn, Outcome::Abort) => has_rows && sql.rolls_back,
            (Api::EndTxn, Outcome::Any) => has_rows && (commits || sql.rolls_back),
            (api, _) => api == self.request.api,
        };
        is_it
            && self.has_reached(pattern)
            && self.reply.is_none_or(|reply| !reply.changed_nothing)
            && pattern.table.as_ref().is_none_or(|table| sql.tables.contains(table))
    }

    /// A later batch matches too. A write that has landed is not sent again as a Produce would be,
    /// so a fault that waits for its replay would never fire.
    fn has_reached(&self, pattern: &Pattern) -> bool {
        self.request.batches.map(|(_, last)| last) >= pattern.batch
    }
}

/// Whether a request would add to the output, or commit some.
pub(super) fn is_write(request: &Request) -> bool {
    request.api == Api::Produce || request.sql.as_ref().is_some_and(|sql| sql.writes)
}

impl Injection {
    pub fn matched_sql(&self) -> bool {
        self.request.as_ref().is_some_and(|request| request.sql.is_some())
    }

    /// PostgreSQL's form of an error. No error follows a statement that has succeeded, so a reply is
    /// lost instead.
    pub async fn fail_statement(&mut self) -> Result<(), FaultError> {
        let (message, treatment) = if self.matched_a_reply() {
            ("was dropped", Treatment::Cut)
        } else {
            ("was refused as a serialization failure", Treatment::error(-1, None))
        };
        self.fired_with_state(
            super::State::Changing,
            format!("{} {message}", self.describe_frame()),
        );
        let frame = self.frame.take();
        self.when_cleared(move || drop(frame.map(|frame| frame.send(treatment))));
        Ok(())
    }

    /// Returns when the sink cannot go on for the locks that this fault keeps in place. The event
    /// that the fault waits for will then never come.
    pub async fn blocks_the_database(&self) {
        let Some(database) = &self.context.database else { return pending().await };
        let stands_by = async {
            if self.context.places.input != Store::Postgres {
                return pending().await;
            }
            self.events.clone().until(|kind| matches!(kind, EventKind::Ready { .. })).await;
            sleep(STANDING_BY).await;
            while !database.sink_holds_a_lock().await {
                sleep(STANDING_BY).await;
            }
        };
        tokio::select! {
            () = database.sink_waits_for_a_lock() => {}
            () = stands_by => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use Api::{Fetch, OffsetCommit, SqlCommit, SqlQuery, SqlWrite};
    use rstest::rstest;

    use super::*;
    use crate::fault::Labeller;
    use crate::history::{BatchId, GroupOffset, IdRange, Topics};
    use crate::scenario::Scenario;
    use crate::workload::Workload;

    /// Whether the trigger matches a request that has the record or the offset `at`.
    fn matches(when: &str, output: Store, has_offsets: bool, api: Api, at: u64) -> bool {
        let yaml = format!("version: 1\nfaults: [{{when: {{request: {when}}}, do: kill_sink}}]");
        let scenario = Scenario::parse("", &yaml).unwrap();
        let topics = Topics { input: Some("in".into()), ..Topics::default() };
        let mut labeller = Labeller::new(topics, Workload::default());
        (labeller.places.output, labeller.stores_position) = (output, has_offsets);
        let offset = |offset| vec![GroupOffset { topic: "in".into(), partition: 0, offset }];
        (1..=3).for_each(|n| labeller.input_written(BatchId(n), &offset(i64::from(n) * 100)));
        let (tables, ids) = (vec!["orders".into()], Some(IdRange::new(at, at)));
        let sql = Sql { writes: api == SqlWrite, tables, ids, ..Sql::default() };
        let mut request = Request { api, ..Request::default() };
        match api {
            Fetch => request.positions = offset(at as i64),
            OffsetCommit => request.offsets = offset(at as i64),
            _ => request.sql = Some(sql.into()),
        }
        labeller.label(&mut request);
        let frame = Frame { request: &Arc::new(request), reply: None, labeller: &labeller };
        frame.matches(scenario.faults[0].when.pattern().unwrap())
    }

    #[rstest]
    #[case("EndTxn, batch: 2", SqlCommit, 100, true)]
    #[case("EndTxn, batch: 2", SqlCommit, 200, true)]
    #[case("EndTxn, batch: 2", SqlCommit, 99, false)]
    #[case("EndTxn", SqlWrite, 0, false)]
    #[case("EndTxn, outcome: abort", SqlCommit, 0, false)]
    #[case("Produce", SqlWrite, 0, true)]
    #[case("Produce", SqlQuery, 0, false)]
    #[case("Produce, topic: progress", SqlWrite, 0, false)]
    #[case("SqlCommit, table: Orders", SqlCommit, 0, true)]
    #[case("SqlCommit, table: offsets", SqlCommit, 0, false)]
    fn a_trigger_fires_on_the_databases_equivalent(
        #[case] when: &str,
        #[case] api: Api,
        #[case] id: u64,
        #[case] expected: bool,
    ) {
        assert_eq!(matches(when, Store::Postgres, false, api, id), expected);
    }

    #[rstest]
    #[case("TxnOffsetCommit", Store::Postgres, false, SqlCommit, true)]
    #[case("TxnOffsetCommit", Store::Postgres, true, SqlCommit, false)]
    #[case("EndTxn", Store::Topic, false, SqlCommit, false)]
    #[case("EndTxn", Store::Command, true, OffsetCommit, true)]
    #[case("EndTxn", Store::Command, true, Fetch, false)]
    #[case("EndTxn, batch: 2", Store::Command, false, Fetch, true)]
    #[case("Produce, batch: 3", Store::Command, true, Fetch, false)]
    #[case("Produce", Store::Topic, true, Fetch, false)]
    fn the_equivalent_depends_on_the_output_and_the_offsets(
        #[case] when: &str,
        #[case] output: Store,
        #[case] has_offsets: bool,
        #[case] api: Api,
        #[case] expected: bool,
    ) {
        assert_eq!(matches(when, output, has_offsets, api, 200), expected);
    }
}
