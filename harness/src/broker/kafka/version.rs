//! The Kafka releases that onecopy can start.

use std::{fmt, str::FromStr};

use crate::broker::BrokerError;

/// The patch release that each short name means, oldest first.
const PINNED: [[u16; 3]; 6] = [[3, 9, 2], [4, 0, 2], [4, 1, 2], [4, 2, 1], [4, 3, 2], [4, 4, 0]];

/// A release of Apache Kafka, parsed from `4.1.2` or from `4.1`. The default is the newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KafkaVersion([u16; 3]);

impl KafkaVersion {
    pub(crate) fn has_protocol_2(self) -> bool {
        self.0[0] >= 4
    }
}

impl Default for KafkaVersion {
    fn default() -> KafkaVersion {
        KafkaVersion(PINNED[PINNED.len() - 1])
    }
}

impl fmt::Display for KafkaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

impl FromStr for KafkaVersion {
    type Err = BrokerError;

    fn from_str(text: &str) -> Result<KafkaVersion, BrokerError> {
        let numbers: Option<Vec<u16>> = text.split('.').map(|part| part.parse().ok()).collect();
        let pinned = |major, minor| PINNED.into_iter().find(|known| known[..2] == [major, minor]);
        let version = match numbers.as_deref() {
            Some(&[major, minor]) => pinned(major, minor),
            Some(&[major, minor, patch]) => pinned(major, minor).and(Some([major, minor, patch])),
            _ => None,
        };
        version.map(KafkaVersion).ok_or_else(|| {
            let names = PINNED.map(|[major, minor, _]| format!("{major}.{minor}")).join(", ");
            BrokerError::Usage(format!(
                "onecopy cannot start Kafka {text:?}; choose from {names}, or add a patch number"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("3.9", Some("3.9.2"))]
    #[case("4.4", Some("4.4.0"))]
    #[case("4.1.0", Some("4.1.0"))]
    #[case("3.8.1", None)]
    #[case("4.5", None)]
    #[case("4", None)]
    #[case("4.1.2.3", None)]
    #[case("4.1</version>", None)]
    #[case("", None)]
    fn a_name_means_one_supported_release(#[case] name: &str, #[case] release: Option<&str>) {
        let parsed = name.parse::<KafkaVersion>().ok();
        assert_eq!(parsed.map(|version| version.to_string()).as_deref(), release);
    }
}
