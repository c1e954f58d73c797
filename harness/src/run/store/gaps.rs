//! Finds the gap after each transaction of one batch, in a run with no fault.
//!
//! Commits are told apart by a table that they write, and then counted. So a commit on a timer does
//! not shift the others, and it does not matter where a sink cuts its batches.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU32;

use super::feeds_second_batch;
use crate::document::WordOr;
use crate::fault::Places;
use crate::history::{Api, EventKind, History, Request, Store};
use crate::run::Run;
use crate::scenario::Scenario;
use crate::spec::WhenFile;

/// With more commits of one kind for a batch, the sink commits each record by itself.
const MOST_OF_A_KIND: usize = 6;
const MOST_GAPS: usize = 24;
/// A run gets a batch for each commit that it waits for. A sink that needs more commits each record.
const MOST_BATCHES: u32 = 3 * MOST_OF_A_KIND as u32;

/// A trigger for each gap. A batch's only commit gets one too, although other scenarios kill there:
/// on a busy machine the same sink takes two, and that must not decide whether the scenario applies.
pub(super) fn of(fault_free: &History, places: Places) -> Vec<WhenFile> {
    let (first, later) = commits(fault_free, places);
    let batches = fault_free.setup.expected.batches.len().saturating_sub(1).max(1);
    let count = |commits: &[&Request], api, table: Option<&String>| {
        let is_of_kind =
            |it: &&&Request| it.api == api && table.is_none_or(|t| tables(it).contains(t));
        commits.iter().filter(is_of_kind).count()
    };
    let mut kinds = BTreeMap::new();
    for (index, commit) in later.iter().enumerate() {
        // A table that is not written for each batch may have another name in the next run.
        let recurs = |table: &&String| count(&later, commit.api, Some(table)) >= batches;
        kinds.entry((commit.api, tables(commit).iter().find(recurs))).or_insert(index);
    }
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|(_, index)| *index);

    let mut gaps = Vec::new();
    for ((api, table), _) in kinds {
        let (before, each) = (count(&first, api, table), count(&later, api, table) / batches);
        let when = |nth: usize| WhenFile {
            request: Some(api),
            table: table.cloned(),
            nth: NonZeroU32::new(nth as u32),
            ..WhenFile::default()
        };
        match each {
            0 => gaps.push(when(1)),
            1..=MOST_OF_A_KIND => gaps.extend((1..=each).map(|n| when(before + n))),
            _ => gaps.extend([1, 2].map(|n| when(before + n))),
        }
    }
    gaps.truncate(MOST_GAPS);
    gaps
}

fn tables(request: &Request) -> &[String] {
    request.sql.as_ref().map_or(&[], |sql| &sql.tables)
}

/// The commits that changed something, before the second batch was fed and from then on.
fn commits(history: &History, places: Places) -> (Vec<&Request>, Vec<&Request>) {
    let topics = &history.setup.topics;
    let (mut sent, mut related) = (BTreeMap::new(), HashSet::new());
    let (mut first, mut later, mut is_later) = (Vec::new(), Vec::new(), false);
    for event in &history.events {
        is_later |= feeds_second_batch(&event.kind);
        match &event.kind {
            EventKind::StopAsked { .. } => break,
            EventKind::Request(request) => {
                let is_judged =
                    |topic: &String| topics.is_output(topic) || *topic == topics.progress;
                if request.writes.iter().any(|it| is_judged(&it.topic))
                    || !request.offsets.is_empty()
                {
                    related.extend(&request.transactional_id);
                }
                let is_kafkas = request.commit == Some(true)
                    && places.output == Store::Topic
                    && request.transactional_id.as_ref().is_some_and(|id| related.contains(id));
                if is_kafkas || request.api == Api::SqlCommit {
                    sent.insert(request.id, (&**request, is_later));
                }
            }
            EventKind::Reply(reply) if reply.accepted() && !reply.changed_nothing => {
                if let Some((request, is_later)) = sent.remove(&reply.request) {
                    if is_later { &mut later } else { &mut first }.push(request);
                }
            }
            _ => {}
        }
    }
    (first, later)
}

/// The index of the fault that is to fire in each gap.
pub(super) fn asked_by(scenario: &Scenario) -> Option<usize> {
    let asks = |when: &_| matches!(when, Some(WordOr::Mapping(WhenFile { each_commit: true, .. })));
    scenario.file.faults.iter().position(|fault| asks(&fault.when))
}

/// A run for each gap, or else the run as it is.
pub(super) fn runs(run: Run, gaps: &[WhenFile]) -> Vec<Run> {
    let Some(index) = asked_by(&run.scenario).filter(|_| !gaps.is_empty()) else {
        return vec![run];
    };
    let in_gap = |(number, gap): (usize, &WhenFile)| {
        let mut file = run.scenario.file.clone();
        let Some(WordOr::Mapping(when)) = &mut file.faults[index].when else { return None };
        *when =
            WhenFile { during: when.during, after: when.after, phase: when.phase, ..gap.clone() };
        let nth = gap.nth.map_or(1, NonZeroU32::get);
        if nth < MOST_BATCHES {
            file.workload.batches = file.workload.batches.max(nth + 1);
        }
        file.description += &format!(" This is commit {number} of {}.", gaps.len());
        let scenario = Scenario::from_file(run.scenario.name(), file).ok()?;
        Some(Run { scenario, ..run.clone() })
    };
    let runs: Option<Vec<_>> = (1..).zip(gaps).map(in_gap).collect();
    // A fault that only Kafka's requests can have stays where it is.
    runs.unwrap_or_else(|| vec![run])
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::history::{BatchId, Elapsed, Event, Reply, RequestId, Sql};
    use crate::run::prepare;
    use crate::sink::SinkSpec;

    /// Each word is a commit to those tables, or with `?` one that changed nothing. `start` comes
    /// before the four batches, in which `#` is the batch's number.
    fn gaps(start: &str, batch: &str, output: Store) -> String {
        let (scenario, sink) = (Scenario::fault_free(), SinkSpec::unsupervised(""));
        let run = Run { scenario, sink, seed: 0, stress: false };
        let batches = (1..=4).map(|n| format!("{n} {}", batch.replace('#', &n.to_string())));
        let steps = format!("{start} {}", Vec::from_iter(batches).join(" "));
        let kinds = (1..).map(RequestId).zip(steps.split_whitespace()).flat_map(|(id, step)| {
            if let Ok(batch) = step.parse() {
                return vec![EventKind::Fed { batch: BatchId(batch), instance: None }];
            }
            let tables = step.split('+').map(str::to_owned).collect();
            let sql = Some(Sql { tables, ..Sql::default() }.into());
            let request = Request { id, api: Api::SqlCommit, sql, ..Request::default() };
            let reply = Reply { request: id, changed_nothing: step == "?", ..Reply::default() };
            vec![EventKind::Request(request.into()), EventKind::Reply(reply)]
        });
        let events = kinds.map(|kind| Event { at: Elapsed(0), kind }).collect();
        let setup = prepare::setup(&run, Default::default());
        let history = History { version: 2, setup, events, log: None };
        let shown = |it: WhenFile| format!("{}:{}", it.table.unwrap_or_default(), it.nth.unwrap());
        let gaps = of(&history, Places { output, ..Places::default() });
        Vec::from_iter(gaps.into_iter().map(shown)).join(" ")
    }

    #[rstest]
    #[case::one_transaction("", "rows+offsets", "rows:2")]
    #[case::one_that_polls_cut_in_two("", "rows+offsets rows+offsets", "rows:3 rows:4")]
    #[case::polls_do_not_count("", "? rows ?", "rows:2")]
    #[case::none("", "?", "")]
    #[case::two("", "offsets rows", "offsets:2 rows:2")]
    #[case::after_those_of_the_start("offsets offsets", "rows offsets", "rows:2 offsets:4")]
    #[case::one_table_twice("", "state rows state", "state:3 state:4 rows:2")]
    #[case::a_table_for_each_batch("", "staged#+rows offsets", "rows:2 offsets:2")]
    #[case::each_record_by_itself("", "a a a a a a a offsets", "a:8 a:9 offsets:2")]
    fn each_commit_of_a_batch_gets_a_trigger(
        #[case] start: &str,
        #[case] batch: &str,
        #[case] expected: &str,
    ) {
        assert_eq!(gaps(start, batch, Store::Postgres), expected);
    }

    #[test]
    fn one_commit_beside_an_output_topic_is_a_gap() {
        assert_eq!(gaps("", "outbox", Store::Topic), "outbox:2");
    }
}
