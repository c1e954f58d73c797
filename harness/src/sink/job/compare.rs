//! How a job's output differs from what it should be.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::output::Committed;
use super::{Item, Output};
use crate::history::{Basis, Comparison, Mismatch, Mismatches};
use crate::wire::Record;
use crate::workload::{Ignored, shown};

const MOST_EXAMPLES: usize = 8;
const MOST_PLACES: usize = 4;

/// Which parts of a record count.
pub(super) struct Lens<'a> {
    pub ignored: &'a Ignored,
    pub headers: bool,
    /// A value that is JSON counts as that, whatever its spacing and the order of its fields.
    pub as_json: bool,
}

/// What is left of a record under a lens.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Seen {
    topic: usize,
    key: Option<Bytes>,
    value: Option<Bytes>,
    headers: Vec<(String, Option<Bytes>)>,
}

impl Lens<'_> {
    fn see(&self, topic: usize, record: &Record) -> Seen {
        let ignored = self.ignored;
        let value = record.value.clone().filter(|_| !ignored.value).map(|value| {
            let json = self.as_json.then(|| ignored.json_without_fields(&value)).flatten();
            json.map_or(value, |mut json| {
                json.sort_all_objects();
                json.to_string().into()
            })
        });
        let counts = |(name, _): &&(String, _)| self.headers && !ignored.headers.contains(name);
        let headers = record.headers.iter().filter(counts).cloned().collect();
        Seen { topic, key: record.key.clone().filter(|_| !ignored.key), value, headers }
    }
}

/// A record may go to any output topic.
pub(super) fn with_input(
    lens: &Lens,
    input: &[Item],
    output: &Output,
    names: &[&String],
) -> Comparison {
    let wanted = input.iter().map(|item| lens.see(0, &item.record));
    let found = output.0.iter().map(|it| (lens.see(0, &it.record), it));
    count(Basis::Input, wanted, found, names)
}

pub(super) fn as_multisets(
    lens: &Lens,
    clean: &Output,
    output: &Output,
    names: &[&String],
) -> Comparison {
    let wanted = clean.0.iter().map(|it| lens.see(it.topic, &it.record));
    let found = output.0.iter().map(|it| (lens.see(it.topic, &it.record), it));
    count(Basis::CleanRun, wanted, found, names)
}

fn count<'a>(
    basis: Basis,
    wanted: impl Iterator<Item = Seen>,
    found: impl Iterator<Item = (Seen, &'a Committed)>,
    names: &[&String],
) -> Comparison {
    let mut tally = BTreeMap::<Seen, (usize, Vec<&Committed>)>::new();
    wanted.for_each(|seen| tally.entry(seen).or_default().0 += 1);
    found.for_each(|(seen, copy)| tally.entry(seen).or_default().1.push(copy));
    let mut comparison = Comparison { basis, ..Comparison::default() };
    for (seen, (wanted, copies)) in tally {
        let kind = match copies.len() {
            found if found == wanted => continue,
            found if found < wanted => &mut comparison.missing,
            _ if wanted == 0 => &mut comparison.foreign,
            _ => &mut comparison.surplus,
        };
        add(kind, || Mismatch {
            record: format!(
                "key {}, value {}",
                shown(seen.key.as_deref()),
                shown(seen.value.as_deref())
            ),
            expected: copies_told(wanted),
            found: copies_told(copies.len()),
            places: places(&copies, names),
        });
    }
    comparison
}

fn copies_told(count: usize) -> String {
    match count {
        0 => "no copy".to_owned(),
        1 => "1 copy".to_owned(),
        _ => format!("{count} copies"),
    }
}

/// A key that is in several partitions has a last value in each, since nothing orders those.
pub(super) fn last_values(
    lens: &Lens,
    clean: &Output,
    output: &Output,
    names: &[&String],
) -> Comparison {
    type Last<'a> = BTreeMap<i32, &'a Committed>;
    let mut keys = BTreeMap::<(usize, Option<&[u8]>), [Last; 2]>::new();
    for (side, records) in [clean, output].into_iter().enumerate() {
        for it in &records.0 {
            keys.entry((it.topic, it.record.key.as_deref())).or_default()[side]
                .insert(it.partition, it);
        }
    }
    let values = |last: &Last| {
        let mut values: Vec<_> = last.values().map(|it| lens.see(it.topic, &it.record)).collect();
        values.sort();
        values
    };
    let told = |values: &[Seen]| match values {
        [] => "no record".to_owned(),
        _ => {
            Vec::from_iter(values.iter().take(2).map(|it| shown(it.value.as_deref()))).join(" and ")
        }
    };
    let mut comparison = Comparison { basis: Basis::LastValues, ..Comparison::default() };
    for ((_, key), [clean, last]) in keys {
        let (wanted, found) = (values(&clean), values(&last));
        let kind = match () {
            () if wanted == found => continue,
            () if wanted.is_empty() => &mut comparison.foreign,
            () if found.is_empty() => &mut comparison.missing,
            () => &mut comparison.changed,
        };
        add(kind, || Mismatch {
            record: format!("key {}", shown(key)),
            expected: told(&wanted),
            found: told(&found),
            places: places(&Vec::from_iter(last.into_values()), names),
        });
    }
    comparison
}

fn add(mismatches: &mut Mismatches, example: impl FnOnce() -> Mismatch) {
    mismatches.count += 1;
    if mismatches.examples.len() < MOST_EXAMPLES {
        mismatches.examples.push(example());
    }
}

fn places(copies: &[&Committed], names: &[&String]) -> Vec<(String, i32, i64)> {
    let place = |it: &&Committed| (names[it.topic].clone(), it.partition, it.offset);
    copies.iter().take(MOST_PLACES).map(place).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Records written as `key=value`, with `!` in front for the second topic.
    fn output(text: &str) -> Output {
        let committed = (0..).zip(text.split_whitespace()).map(|(offset, word)| {
            let (key, value) = word.trim_start_matches('!').split_once('=').unwrap();
            let [key, value] = [key, value].map(|it| Some(Bytes::from(it.to_owned())));
            let record = Record { key, value, headers: Vec::new() };
            Committed { topic: word.starts_with('!').into(), partition: 0, offset, record }
        });
        Output(committed.collect())
    }

    type Compare = fn(&Lens, &Output, &Output, &[&String]) -> Comparison;

    #[rstest]
    #[case::any_order(as_multisets, "a=1 a=1 b=2", "b=2 a=1 a=1", [0, 0, 0, 0])]
    #[case::once_more(as_multisets, "a=1 a=1", "a=1 a=1 a=1", [1, 0, 0, 0])]
    #[case::once_less(as_multisets, "a=1 a=1", "a=1", [0, 0, 1, 0])]
    #[case::another_value(as_multisets, "a=1", "a=2", [0, 1, 1, 0])]
    #[case::another_topic(as_multisets, "a=1", "!a=1", [0, 1, 1, 0])]
    #[case::ignored_field(as_multisets, r#"a={"n":1,"m":2,"at":1}"#, r#"a={"m":2,"at":2,"n":1}"#, [0; 4])]
    #[case::other_field(as_multisets, r#"a={"n":1,"at":1}"#, r#"a={"n":2,"at":1}"#, [0, 1, 1, 0])]
    #[case::other_steps(last_values, "a=1 a=2 a=3", "a=2 a=3 a=3", [0, 0, 0, 0])]
    #[case::counted_twice(last_values, "a=1 a=2", "a=1 a=2 a=3", [0, 0, 0, 1])]
    #[case::another_key(last_values, "a=1 b=1", "a=1 c=1", [0, 1, 1, 0])]
    fn differences_are_counted(
        #[case] compare: Compare,
        #[case] clean: &str,
        #[case] found: &str,
        #[case] counts: [u64; 4],
    ) {
        let ignored = Ignored { fields: vec!["/at".into()], ..Ignored::default() };
        let lens = Lens { ignored: &ignored, headers: false, as_json: true };
        let it = compare(&lens, &output(clean), &output(found), &[&"one".into(), &"two".into()]);
        assert_eq!([it.surplus, it.foreign, it.missing, it.changed].map(|it| it.count), counts);
    }
}
