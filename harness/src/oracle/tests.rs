use std::sync::Arc;

use bytes::Bytes;
use regex::bytes::Regex;
use rstest::rstest;

use super::*;
use crate::history::{IdRange, RecordId};
use crate::wire::{Identify, Record, batch, encode};
use crate::workload::{Records, Workload};

fn oracle() -> IdOracle {
    let workload = Workload { nulls: true, headers: true, ..Workload::default() };
    IdOracle::exact(Arc::new(Records::new(workload, 1)), "out")
}

/// The id found in record `id` after `change`, and the part that then differs.
fn identify(oracle: &IdOracle, id: u64, change: fn(&mut Record)) -> (Option<u64>, Option<String>) {
    let mut record = oracle.records.record(RecordId(id));
    change(&mut record);
    let mut result = (None, None);
    let encoded = encode::batch(encode::Header::default(), &[record]);
    batch::split(encoded)
        .next()
        .unwrap()
        .unwrap()
        .for_each(|raw| {
            let id = oracle.id("out", &raw);
            let difference = id.and_then(|id| oracle.difference(id, &raw));
            result = (id.map(|id| id.0), difference.map(|difference| difference.part));
        })
        .unwrap();
    result
}

fn text(text: &'static str) -> Option<Bytes> {
    Some(Bytes::from(text))
}

fn with_field(record: &mut Record) {
    let mut json: serde_json::Value =
        serde_json::from_slice(record.value.as_ref().unwrap()).unwrap();
    json["seen_at"] = 5.into();
    record.value = Some(json.to_string().into());
}

#[test]
fn every_unchanged_record_is_identified() {
    for id in 0..35 {
        assert_eq!(identify(&oracle(), id, |_| {}), (Some(id), None));
    }
}

#[rstest]
#[case::null_key_filled(1, |r: &mut Record| r.key = text("id-0"), "key")]
#[case::null_key_emptied(1, |r: &mut Record| r.key = text(""), "key")]
#[case::null_value_emptied(3, |r: &mut Record| r.value = text(""), "value")]
#[case::empty_value_nulled(5, |r: &mut Record| r.value = None, "value")]
#[case::value_changed(0, with_field, "value")]
#[case::repeated_header_lost(6, |r: &mut Record| r.headers.truncate(1), "headers")]
#[case::null_header_emptied(2, |r: &mut Record| r.headers[1].1 = text(""), "headers")]
fn a_changed_record_keeps_its_id_and_differs(
    #[case] id: u64,
    #[case] change: fn(&mut Record),
    #[case] part: &str,
) {
    assert_eq!(identify(&oracle(), id, change), (Some(id), Some(part.to_owned())));
}

#[rstest]
#[case(IdRule::AsFed, |r: &mut Record| (r.key, r.value) = (None, text(r#"{"at": 1, "id": 14}"#)))]
#[case(IdRule::Key, |r: &mut Record| (r.key, r.value) = (text("14"), text("x")))]
#[case(IdRule::Header("n".into()), |r: &mut Record| r.headers.push(("n".into(), text("id-14"))))]
#[case(IdRule::JsonPointer("/in/id".into()), |r: &mut Record| r.value = text(r#"{"in":{"id":14}}"#))]
#[case(IdRule::Pattern(Regex::new("#(.+);").unwrap()), |r: &mut Record| r.value = text("order #14;"))]
fn an_id_is_found_where_the_sink_file_says(#[case] rule: IdRule, #[case] change: fn(&mut Record)) {
    assert_eq!(identify(&IdOracle { rule, ..oracle() }, 0, change).0, Some(14));
}

#[test]
fn only_what_is_ignored_may_change() {
    let ignored = Ignored {
        fields: vec!["/seen_at".into()],
        headers: vec!["at".into()],
        ..Ignored::default()
    };
    let normalizer = Normalizer { ignored, ..oracle().normalizer };
    let lenient = IdOracle { normalizer, ..oracle() };
    assert_eq!(identify(&lenient, 0, with_field).1, None);
    assert_eq!(identify(&lenient, 0, |r| r.headers.push(("at".into(), None))).1, None);
    assert!(
        identify(&lenient, 0, |r| r.value = text(r#"{"id":0,"data":"","seen_at":1}"#)).1.is_some()
    );
    assert!(identify(&lenient, 0, |r| r.headers.push(("other".into(), None))).1.is_some());
}

#[rstest]
#[case::in_a_json_column(true, 0, |r: &mut Record| r.key = text(r#""id-0""#), None)]
#[case::in_a_topic(false, 0, |r: &mut Record| r.key = text(r#""id-0""#), Some("key"))]
#[case::another_key(true, 0, |r: &mut Record| r.key = text(r#""id-7""#), Some("key"))]
#[case::a_null_key_filled(true, 1, |r: &mut Record| r.key = text("id-1"), Some("key"))]
fn a_key_may_be_quoted_only_where_it_is_kept_as_json(
    #[case] as_json: bool,
    #[case] id: u64,
    #[case] change: fn(&mut Record),
    #[case] part: Option<&str>,
) {
    let normalizer = Normalizer { as_json, ..oracle().normalizer };
    let (_, differs) = identify(&IdOracle { normalizer, ..oracle() }, id, change);
    assert_eq!(differs.as_deref(), part);
}

#[rstest]
#[case::malformed(Some(true), |r: &mut Record| r.value = text(r#"bad: {\"id\":50,"#), Some(50))]
#[case::well_formed(Some(true), |r: &mut Record| r.value = text(r#"bad: {\"id\":51,"#), None)]
#[case::none_was_sent(None, |r: &mut Record| r.value = text(r#"bad: {\"id\":50,"#), None)]
fn only_a_malformed_record_is_recognised_in_a_dead_letter(
    #[case] malformed: Option<bool>,
    #[case] change: fn(&mut Record),
    #[case] id: Option<u64>,
) {
    let records = Records::new(Workload { malformed, ..Workload::default() }, 1);
    let rule = IdRule::Header("source".into());
    let oracle = IdOracle { rule, ..IdOracle::exact(Arc::new(records), "out") };
    assert_eq!(identify(&oracle, 0, change), (id, None));
}

#[test]
fn the_closing_batch_touches_every_partition() {
    let expected = Workload { records: 1, partitions: 5, ..Workload::default() }.expected();
    assert_eq!(expected.batches.last().unwrap().ids, IdRange::new(3, 7));
}
