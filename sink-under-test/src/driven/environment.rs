//! The configuration in the `ONECOPY_*` variables.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU64};
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

use crate::{BundleLimits, Config, Strategy};

/// Shorter than the library's, so that a run does not idle on a silent connection, and still long
/// enough that a busy broker does not look dead.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

const CLIENT_PROPERTIES: [(&str, &str); 5] = [
    ("ONECOPY_SECURITY_PROTOCOL", "security.protocol"),
    ("ONECOPY_CA_FILE", "ssl.ca.location"),
    ("ONECOPY_SASL_MECHANISM", "sasl.mechanism"),
    ("ONECOPY_SASL_USERNAME", "sasl.username"),
    ("ONECOPY_SASL_PASSWORD", "sasl.password"),
];

/// `ONECOPY_SETTINGS`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    strategy: Strategy,
    spool_memory: Option<ByteSize>,
    spool_cap: Option<ByteSize>,
    spool_folder: Option<PathBuf>,
    workers: Option<NonZeroU16>,
    bundle_records: Option<NonZeroU64>,
    bundle_bytes: Option<ByteSize>,
    #[serde(with = "humantime_serde")]
    bundle_age: Option<Duration>,
    #[serde(with = "humantime_serde")]
    request_timeout: Option<Duration>,
    client: BTreeMap<String, serde_json::Value>,
}

pub(super) fn read(
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(Config, BundleLimits), String> {
    let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
    let required = |name| variable(name).ok_or_else(|| format!("{name} is not set"));
    let mut config = Config::new(
        required("ONECOPY_BOOTSTRAP")?,
        required("ONECOPY_ID")?,
        required("ONECOPY_OUTPUT_TOPIC")?,
        required("ONECOPY_PROGRESS_TOPIC")?,
    );
    for (name, timeout) in [
        ("ONECOPY_TRANSACTION_TIMEOUT_MS", &mut config.timeouts.transaction),
        ("ONECOPY_CALL_TIMEOUT_MS", &mut config.timeouts.call),
        ("ONECOPY_DELIVERY_TIMEOUT_MS", &mut config.timeouts.delivery),
    ] {
        if let Some(text) = variable(name) {
            let bad = |_| format!("{name} is {text:?}, not a positive number of milliseconds");
            *timeout = Duration::from_millis(text.parse::<NonZeroU64>().map_err(bad)?.get());
        }
    }
    // The brokers keep their addresses, and going back to the bootstrap drops new connections at
    // random. The manual's page on this sink has the price.
    config.client.insert("metadata.recovery.strategy".into(), "none".into());
    for (name, property) in CLIENT_PROPERTIES {
        config.client.extend(variable(name).map(|value| (property.to_owned(), value)));
    }
    config.spool.folder = variable("ONECOPY_STATE_DIR").map(PathBuf::from);

    let settings = variable("ONECOPY_SETTINGS").map(|json| serde_json::from_str(&json));
    let settings = settings.transpose().map_err(|error| format!("ONECOPY_SETTINGS: {error}"))?;
    Ok(apply(settings.unwrap_or_default(), config))
}

fn apply(settings: Settings, mut config: Config) -> (Config, BundleLimits) {
    config.strategy = settings.strategy;
    config.workers = settings.workers.unwrap_or(config.workers);
    config.timeouts.request = settings.request_timeout.unwrap_or(REQUEST_TIMEOUT);
    config.spool.memory = settings.spool_memory.map_or(config.spool.memory, |size| size.0);
    config.spool.cap = settings.spool_cap.map(|size| size.0);
    if let Some(folder) = settings.spool_folder {
        config.spool.folder = Some(config.spool.folder.unwrap_or_default().join(folder));
    }
    config.client.extend(settings.client.into_iter().map(|(name, value)| match value {
        serde_json::Value::String(text) => (name, text),
        other => (name, other.to_string()),
    }));
    let default = BundleLimits::default();
    let limits = BundleLimits {
        records: settings.bundle_records.map_or(default.records, NonZeroU64::get),
        bytes: settings.bundle_bytes.map_or(default.bytes, |size| size.0),
        age: settings.bundle_age.unwrap_or(default.age),
    };
    (config, limits)
}
