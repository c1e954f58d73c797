//! Writes the reference parts of `docs/reference/faults.md` from the code, and fails if the page is stale.

use std::fmt::Write;
use std::path::Path;

use serde_json::{Map, Value};

use super::catalog::Kind;
use super::codes::Code;
use super::kind::KINDS;
use super::{EndRule, Profile, TriggerKind, realistic_errors};
use crate::history::{Api, Direction};
use crate::scenario;

const END: &str = "<!-- end -->";

#[test]
fn the_page_of_faults_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference/faults.md");
    let stored = std::fs::read_to_string(&path).unwrap();
    let types = &scenario::schema()["$defs"];
    let parts = [
        ("when", keys("Key", &types["WhenFile"])),
        ("until", words(&types["EndWord"])),
        ("faults", KINDS.iter().map(section).collect::<Vec<_>>().join("\n")),
        ("codes", codes(&types["Api"])),
    ];
    let current = parts.iter().fold(stored.clone(), |page, (name, text)| {
        let start = format!("<!-- generated: {name} -->");
        let (before, rest) = page.split_once(&start).expect("the page marks each part");
        format!("{before}{start}\n{text}{END}{}", rest.split_once(END).unwrap().1)
    });
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(
        stored == current,
        "docs/reference/faults.md is stale: run this test with UPDATE_DOCS=1"
    );
}

fn description(schema: &Value) -> String {
    let text = schema["description"].as_str();
    text.unwrap_or_else(|| panic!("this needs a doc comment: {schema}")).replace('\n', " ")
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn keys(heading: &str, schema: &Value) -> String {
    let mut table = format!("| {heading} | Meaning |\n|---|---|\n");
    for (key, about) in schema["properties"].as_object().into_iter().flatten() {
        let need = if required(schema).any(|it| it == key) { "Required. " } else { "" };
        writeln!(table, "| `{key}` | {need}{} |", description(about)).unwrap();
    }
    table
}

fn words(schema: &Value) -> String {
    let mut table = "| `until` | The fault ends when |\n|---|---|\n".to_owned();
    for word in schema["oneOf"].as_array().unwrap() {
        writeln!(table, "| `{}` | {} |", word["const"].as_str().unwrap(), description(word))
            .unwrap();
    }
    table
}

fn section(kind: &Kind) -> String {
    let schema = (kind.schema)().to_value();
    let example = |key: &str| (key.to_owned(), schema["properties"][key]["examples"][0].clone());
    let options: Map<_, _> = required(&schema).map(example).collect();
    let Ok(fault) = kind.parse(&options, &[]) else {
        panic!("each required option of `{}` needs `#[schemars(example = ...)]`", kind.name)
    };
    let (name, requirements) = (kind.name, describe_profile(fault.profile()));
    let text = format!("### `{name}`\n\n{}\n\n{requirements}\n", description(&schema));
    match schema.get("properties") {
        Some(_) => format!("{text}\n{}", keys("Option", &schema)),
        None => text,
    }
}

fn describe_profile(profile: Profile) -> String {
    let trigger_kind = match profile.trigger_kind {
        TriggerKind::Anything => None,
        TriggerKind::Sink => Some("not `start`"),
        TriggerKind::Frame => Some("a request or its reply"),
        TriggerKind::Request => Some("a request"),
        TriggerKind::Reply => Some("a reply"),
    };
    let end = match profile.end_rule {
        EndRule::Never => "none",
        EndRule::Optional => "optional",
        EndRule::Always => "required",
    };
    let needs = [
        (profile.restarts, "a sink that may be restarted"),
        (profile.needs_second_instance, "a sink that may have a second instance"),
        (profile.needs_transactions(), "a sink that claims exactly once"),
        (profile.needs_control, "a cluster that onecopy started"),
        (profile.needs_authorizer, "a broker whose permissions onecopy can change"),
        (profile.needs_database, "a sink with [a database](postgres.md)"),
        (profile.needs_own_database_server, "PostgreSQL's server programs on this machine"),
        (profile.needs_toxiproxy, "[Toxiproxy](#toxiproxy)"),
    ];
    let needs: Vec<_> = needs.into_iter().filter(|need| need.0).map(|need| need.1).collect();
    let requirements = [
        trigger_kind.map(|trigger_kind| format!("Trigger: {trigger_kind}.")),
        Some(format!("End: {end}.")),
        (!needs.is_empty()).then(|| format!("Needs {}.", needs.join(", and "))),
    ];
    requirements.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn codes(schema: &Value) -> String {
    let names = schema["oneOf"][0]["enum"].clone();
    let apis: Vec<Api> = serde_json::from_value(names).unwrap();
    let mut rows: Vec<(_, [Vec<String>; 2])> = Vec::new();
    for api in apis {
        let after = realistic_errors(api, Direction::Reply);
        for error @ (name, class) in realistic_errors(api, Direction::Request) {
            let key = (Code::parse(name).unwrap().0, name, class);
            let index = rows.iter().position(|row| row.0 == key).unwrap_or_else(|| {
                rows.push((key, Default::default()));
                rows.len() - 1
            });
            rows[index].1[usize::from(after.contains(&error))].push(api.to_string());
        }
    }
    rows.sort();
    let mut table =
        "| Code | Name | Class | Only `before` | `before` or `after` |\n|---|---|---|---|---|\n"
            .to_owned();
    for ((number, name, class), apis) in rows {
        let ([before, either], class) = (apis.map(|it| it.join(", ")), format!("{class:?}"));
        writeln!(table, "| {number} | `{name}` | {} | {before} | {either} |", class.to_lowercase())
            .unwrap();
    }
    table
}
