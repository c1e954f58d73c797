//! Finds the id of a record in the log, and how the record differs from the one fed.

use std::sync::Arc;

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Records;
use super::records::{KEY_PREFIX, VALUE_PREFIX};
use crate::history::{Difference, RecordId};
use crate::wire::{Identify, RawRecord};

/// Where a record's id is found.
#[derive(Debug, Clone, Default)]
pub(crate) enum IdRule {
    /// In the value or else the key, as they were fed.
    #[default]
    AsFed,
    Key,
    Header(String),
    JsonPointer(String),
    /// The first group of a pattern, in the value or else the key.
    Pattern(Regex),
}

/// The parts of a record that the sink may change.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Ignored {
    pub key: bool,
    pub value: bool,
    /// JSON pointers into the value, such as `/processed_at`.
    pub fields: Vec<String>,
    /// Names of headers.
    pub headers: Vec<String>,
}

impl IdRule {
    pub fn is_as_fed(&self) -> bool {
        matches!(self, Self::AsFed)
    }
}

impl Ignored {
    /// `None` if the value is not JSON.
    pub fn json_without_fields(&self, value: &[u8]) -> Option<Value> {
        let mut json = serde_json::from_slice(value).ok()?;
        self.fields.iter().for_each(|pointer| drop(remove(&mut json, pointer)));
        Some(json)
    }
}

pub(crate) struct Recogniser {
    pub records: Arc<Records>,
    pub output: String,
    pub rule: IdRule,
    pub ignored: Ignored,
    pub compares_headers: bool,
}

impl Identify for Recogniser {
    fn id(&self, topic: &str, record: &RawRecord<'_>) -> Option<RecordId> {
        if topic != self.output {
            return None;
        }
        // A record that was fed with no value has only its key to be known by.
        let by_key = || number_after(KEY_PREFIX, record.key?);
        let valueless = || record.value.is_none_or(<[u8]>::is_empty).then(by_key).flatten();
        match &self.rule {
            IdRule::AsFed => {
                let as_fed = record.value.and_then(|v| number_after(VALUE_PREFIX, v));
                // A sink that has parsed the value may write it with other spaces, or in another order.
                as_fed.or_else(by_key).or_else(|| at_pointer(record.value, "/id"))
            }
            IdRule::Key => spelt_id(record.key?),
            IdRule::Header(name) => {
                spelt_id(record.headers().filter(|(key, _)| *key == name.as_bytes()).last()?.1?)
            }
            IdRule::JsonPointer(pointer) => at_pointer(record.value, pointer).or_else(valueless),
            IdRule::Pattern(pattern) => [record.value, record.key]
                .into_iter()
                .find_map(|part| spelt_id(pattern.captures(part?)?.get(1)?.as_bytes()))
                .or_else(valueless),
        }
    }

    fn difference(&self, id: RecordId, record: &RawRecord<'_>) -> Option<Difference> {
        let fed = self.records.record(id);
        let differs = |part: &str, expected, found| {
            Some(Difference { part: part.to_owned(), expected, found })
        };
        if !self.ignored.key && fed.key.as_deref() != record.key {
            return differs("key", shown(fed.key.as_deref()), shown(record.key));
        }
        if !self.ignored.value && !self.same_value(fed.value.as_deref(), record.value) {
            return differs("value", shown(fed.value.as_deref()), shown(record.value));
        }
        let counts = |(key, _): &Header<'_>| {
            !self.ignored.headers.iter().any(|name| name.as_bytes() == *key)
        };
        let expected =
            || fed.headers.iter().map(|(k, v)| (k.as_bytes(), v.as_deref())).filter(counts);
        let found = || record.headers().filter(counts);
        if self.compares_headers && !expected().eq(found()) {
            return differs("headers", shown_headers(expected()), shown_headers(found()));
        }
        None
    }
}

type Header<'a> = (&'a [u8], Option<&'a [u8]>);

impl Recogniser {
    /// For records that reach `output` just as they were fed.
    pub fn exact(records: Arc<Records>, output: &str) -> Self {
        let (rule, ignored) = Default::default();
        Self { records, output: output.to_owned(), rule, ignored, compares_headers: true }
    }

    fn same_value(&self, fed: Option<&[u8]>, found: Option<&[u8]>) -> bool {
        let without_fields = |value: Option<&[u8]>| self.ignored.json_without_fields(value?);
        fed == found
            || !self.ignored.fields.is_empty()
                && without_fields(fed).is_some_and(|fed| Some(fed) == without_fields(found))
    }
}

fn remove(json: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    json.pointer_mut(parent)?.as_object_mut()?.remove(&key.replace("~1", "/").replace("~0", "~"))
}

fn at_pointer(value: Option<&[u8]>, pointer: &str) -> Option<RecordId> {
    match serde_json::from_slice::<Value>(value?).ok()?.pointer(pointer)? {
        Value::String(text) => spelt_id(text.as_bytes()),
        other => other.as_u64().map(RecordId),
    }
}

/// An id written as `7` or `id-7`.
fn spelt_id(text: &[u8]) -> Option<RecordId> {
    number_after(KEY_PREFIX, text).or_else(|| number_after("", text))
}

fn number_after(prefix: &str, text: &[u8]) -> Option<RecordId> {
    let rest = text.strip_prefix(prefix.as_bytes())?;
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&rest[..digits]).ok()?.parse().ok().map(RecordId)
}

/// A key or value, short and printable.
pub(crate) fn shown(bytes: Option<&[u8]>) -> String {
    const SHOWN: usize = 40;
    let escaped = |bytes: &[u8]| bytes.escape_ascii().to_string().replace("\\\"", "\"");
    match bytes {
        None => "null".to_owned(),
        Some([]) => "empty".to_owned(),
        Some(bytes) if bytes.len() <= SHOWN => format!("`{}`", escaped(bytes)),
        Some(bytes) => format!("`{}…` ({} bytes)", escaped(&bytes[..SHOWN]), bytes.len()),
    }
}

fn shown_headers<'a>(headers: impl Iterator<Item = Header<'a>>) -> String {
    let pairs =
        headers.take(5).map(|(key, value)| format!("{}: {}", shown(Some(key)), shown(value)));
    format!("[{}]", pairs.collect::<Vec<_>>().join(", "))
}
