//! The reference sink keeps its own promises, and each of its flaws is caught.

use std::path::Path;

use onecopy::check::Verdict;
use onecopy::history::{History, TxnOutcome};
use onecopy::report::Report;
use sink_under_test::flaw;

use crate::support::{Folder, mistakes, repository};

/// The cause that a flaw must be given, and then any that it may also be given.
fn causes(flaw: &str) -> &'static [&'static str] {
    match flaw {
        "timeout-as-failure" => &["resent_after_unknown_commit"],
        "no-replay" | "replays-memory-only" | "single-replay" => &["no_replay"],
        "gives-up" | "drops-invalid-batch" => &["no_replay"],
        "forgets-expired" | "fenced-as-committed" => &["failure_ignored"],
        "replay-drops-headers" | "replay-empties-nulls" => &["changed_on_replay"],
        "replay-omits-progress" | "progress-outside-transaction" => {
            &["progress_outside_transaction"]
        }
        "early-acknowledgement" => &["early_acknowledgement"],
        "ignores-progress" | "reads-to-stable-offset" => &["position_ignored"],
        "recreates-fenced" => &["fenced_producer_recreated", "unfenced_zombie", "position_ignored"],
        "reads-before-fencing" | "new-id-each-start" => &["unfenced_zombie", "position_ignored"],
        "commits-aborted" => &["abort_ignored"],
        "timer-repeats-bundle" => &["written_again"],
        "resumes-one-late" => &["never_written"],
        _ => &[],
    }
}

/// Only a record's unchanged first copy shows that the replay changed it. A sink that is short of
/// CPU may have sent few of them when the outage begins, or none before its first replay.
fn aborted_a_whole_batch(evidence: &Path) -> bool {
    let history = History::load(evidence).unwrap();
    let spans = history.output().flat_map(|log| &log.spans);
    let intact = spans.filter(|it| it.outcome == TxnOutcome::Aborted && it.difference.is_none());
    let batch = history.setup.expected.batches[0].ids;
    intact.map(|span| span.count).sum::<u64>() >= batch.count()
}

#[test]
fn the_reference_sink_passes_the_sink_suite() {
    Folder::new().run(&["sink"]).all_pass();
}

#[test]
fn every_flaw_fails_for_its_own_reason_and_core_catches_one_by_each_main_fault() {
    let folder = Folder::new();
    let checked = folder.onecopy(&["flaws", "--check", "--quick", "--broker", "kafka"]).exits(0);
    let run_of = |flaw: &str| Report::load(&checked.out.join(flaw)).unwrap().runs.remove(0);
    let kinds_of = |flaw: &str| {
        let run = run_of(flaw);
        assert_eq!(run.verdict, Verdict::Fail, "{flaw}:\n{}", checked.text);
        run.violations.iter().map(|violation| violation.kind.to_string()).collect::<Vec<_>>()
    };
    for flaw in flaw::all() {
        let kinds = kinds_of(flaw.name());
        // These two also leave out an error that their scenario expects.
        let is_silent = ["holds-silently", "drops-invalid-batch"].contains(&flaw.name());
        let is_right = |kind: &String| {
            flaw.violations().contains(&kind.as_str()) || (is_silent && kind == "expectation")
        };
        assert!(kinds.iter().all(is_right), "{} gave {kinds:?}", flaw.name());

        let run = run_of(flaw.name());
        let (named, causes) = (mistakes(&run), causes(flaw.name()));
        let evidence = checked.out.join(flaw.name()).join(run.evidence.unwrap());
        let can_be_named = causes != ["changed_on_replay"] || aborted_a_whole_batch(&evidence);
        let is_right = causes.first().is_none_or(|cause| named.contains(*cause) || !can_be_named)
            && named.iter().all(|cause| causes.contains(&cause.as_str()));
        assert!(is_right, "{} was put down to {named:?}", flaw.name());
    }
    for (flaw, scenario) in [
        ("no-replay", "core/outage-mid-batch"),
        ("timeout-as-failure", "core/late-commit-reply"),
        ("recreates-fenced", "core/fenced-by-replacement"),
        ("forgets-expired", "core/commit-after-expiry"),
    ] {
        assert_eq!(run_of(flaw).scenario, scenario);
    }
}

#[test]
fn the_large_batch_examples_are_valid() {
    Folder::new().onecopy(&["validate", &repository("examples/large-batch")]).exits(0);
}
