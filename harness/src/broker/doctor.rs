//! What this machine has for starting brokers and Toxiproxy.

use super::{
    KafkaVersion,
    container::{INSTALL_ENGINE, container_engine},
    kafka::{self, INSTALL_JAVA, INSTALL_MAVEN, Java},
};
use crate::toxiproxy;

/// One thing that `onecopy doctor` looked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    pub what: String,
    /// Its version or place, if it is there and fit for use.
    pub found: Option<String>,
    pub needed_for: String,
    /// How to get it.
    pub install: String,
}

/// Looks for everything that a run may need. Starts and fetches nothing.
pub async fn examine() -> Vec<Finding> {
    let (java, engine, toxiproxy) =
        tokio::join!(Java::find(), container_engine(), toxiproxy::examine());
    let version = KafkaVersion::default();
    let jars = kafka::jars(version).ok().filter(|jars| jars.exists());
    let finding = |what: &str, found, needed_for: &str, install: &str| Finding {
        what: what.into(),
        found,
        needed_for: needed_for.into(),
        install: install.into(),
    };
    vec![
        finding(
            "Java",
            java.ok().map(|java| format!("{} at {}", java.version, java.program.display())),
            "local Kafka",
            INSTALL_JAVA,
        ),
        finding(
            "Maven",
            which::which("mvn").ok().map(|program| program.display().to_string()),
            "fetching each Kafka release once",
            INSTALL_MAVEN,
        ),
        finding(
            &format!("Kafka {version}"),
            jars.map(|jars| jars.display().to_string()),
            "local Kafka",
            "nothing to do: the first run fetches it with Maven",
        ),
        finding(
            "container engine",
            engine.clone().ok(),
            "Redpanda, and Kafka in a container",
            &engine.err().map_or(INSTALL_ENGINE.into(), |why| format!("{INSTALL_ENGINE}: {why}")),
        ),
        toxiproxy,
    ]
}
