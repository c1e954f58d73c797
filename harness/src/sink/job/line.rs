//! A record as a line of JSON, for a job's input and for its `decode` and `verify` commands.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::Record;

/// `key` and `value` are text, or any other JSON that stands for its own text. Where one is absent
/// or null, its `_base64` twin counts.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Line {
    pub topic: Option<String>,
    pub partition: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    /// In milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<i64>,
    key: Value,
    key_base64: Option<String>,
    value: Value,
    value_base64: Option<String>,
    headers: Vec<Header>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    key: String,
    #[serde(default)]
    value: Value,
    value_base64: Option<String>,
}

impl Line {
    pub fn of(topic: &str, partition: i32, record: &Record) -> Self {
        let ((key, key_base64), (value, value_base64)) = (twins(&record.key), twins(&record.value));
        let headers = record.headers.iter().map(|(key, value)| {
            let (value, value_base64) = twins(value);
            Header { key: key.clone(), value, value_base64 }
        });
        Self {
            topic: Some(topic.to_owned()),
            partition: Some(partition),
            key,
            key_base64,
            value,
            value_base64,
            headers: headers.collect(),
            ..Self::default()
        }
    }

    pub fn into_record(self) -> Result<Record, String> {
        let header = |it: Header| Ok((it.key, bytes("value", it.value, it.value_base64)?));
        Ok(Record {
            key: bytes("key", self.key, self.key_base64)?,
            value: bytes("value", self.value, self.value_base64)?,
            headers: self.headers.into_iter().map(header).collect::<Result<_, String>>()?,
        })
    }
}

fn twins(field: &Option<Bytes>) -> (Value, Option<String>) {
    let text = field.as_deref().and_then(|bytes| str::from_utf8(bytes).ok());
    (text.into(), field.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)))
}

fn bytes(name: &str, plain: Value, base64: Option<String>) -> Result<Option<Bytes>, String> {
    match plain {
        Value::Null => base64
            .map(|encoded| BASE64_STANDARD.decode(encoded).map(Bytes::from))
            .transpose()
            .map_err(|error| format!("`{name}_base64` is not base64: {error}")),
        Value::String(text) => Ok(Some(text.into())),
        json => Ok(Some(json.to_string().into())),
    }
}

/// What `make` makes of each line that is not blank or a `#` comment.
pub(super) fn read<T>(
    source: &str,
    bytes: &[u8],
    mut make: impl FnMut(Line) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let text = str::from_utf8(bytes)
        .map_err(|error| format!("{source} is not UTF-8 ({error}); put bytes in `value_base64`"))?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let records = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let made = records.map(|(number, line)| {
        let parsed = serde_json::from_str(line)
            .map_err(|error| error.to_string().replace(" at line 1 column ", " at column "));
        parsed.and_then(&mut make).map_err(|why| format!("{source}, line {number}: {why}"))
    });
    made.collect()
}

pub(super) fn write(lines: impl Iterator<Item = Line>) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut text, &line).expect("a line has only text keys");
        text.push(b'\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn records(text: &[u8]) -> Result<Vec<Record>, String> {
        read("in", text, Line::into_record)
    }

    #[test]
    fn null_empty_and_binary_fields_come_back_as_they_were() {
        let headers = vec![("a".into(), None), ("a".into(), Some(Bytes::new()))];
        let record = Record { key: None, value: Some(b"\xff\n\0"[..].into()), headers };
        assert_eq!(records(&write([Line::of("t", 0, &record)].into_iter())).unwrap(), [record]);
    }

    #[test]
    fn a_file_from_an_editor_reads_like_a_clean_one() {
        let saved = "\u{feff}# orders\r\n\r\n{\"key\": 7, \"value\": {\"b\": 1, \"a\": 2}}\r\n";
        let clean = r#"{"key":"7","value":"{\"b\":1,\"a\":2}"}"#;
        assert_eq!(records(saved.as_bytes()).unwrap(), records(clean.as_bytes()).unwrap());
    }

    #[rstest]
    #[case(b"{}\n{\"vaule\": 1}", "in, line 2: unknown field `vaule`")]
    #[case(b"{\"key_base64\": \"*\"}", "in, line 1: `key_base64` is not base64")]
    #[case(b"\xff\xfe{\0", "in is not UTF-8")]
    fn a_bad_line_is_named(#[case] text: &[u8], #[case] message: &str) {
        assert!(records(text).unwrap_err().starts_with(message), "{:?}", records(text));
    }
}
