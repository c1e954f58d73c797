//! A cluster that onecopy did not start: Kafka behind TLS and SCRAM, with another user on it.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use crate::support::{Folder, repository};

pub const LOGIN_PASSWORD: &str = "login-5ecret";
pub const STORE_PASSWORD: &str = "store-5ecret";
const MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";

pub struct Secured {
    pub address: String,
    neighbour: Running,
    _broker: Running,
    folder: Folder,
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

impl Secured {
    pub fn start(jars: &str) -> Self {
        let folder = Folder::new();
        let tool = |program: &str, arguments: &str| {
            let mut command = Command::new(program);
            command.current_dir(folder.path()).env("CLASSPATH", format!("{jars}/*"));
            command.args(arguments.split_whitespace());
            command
        };
        let java = |arguments: &str| {
            let quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmx512m";
            tool(
                "java",
                &format!("{quick} -Dorg.slf4j.simpleLogger.defaultLogLevel=error {arguments}"),
            )
        };
        let succeed = |mut command: Command| {
            let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
            assert!(output.status.success(), "{output:?}");
        };
        for step in [
            "-genkeypair -keystore key.p12 -keyalg EC -dname CN=kafka -ext SAN=ip:127.0.0.1",
            "-exportcert -keystore key.p12 -file kafka.crt",
            "-importcert -keystore trust.jks -storetype JKS -file kafka.crt -noprompt",
        ] {
            succeed(tool("keytool", &format!("{step} -storepass {STORE_PASSWORD}")));
        }

        // Between the ports that onecopy takes and those that the system hands out.
        let first = 30_000 + (std::process::id() % 800) as u16 * 3;
        let mut free = (first..).map(|port| format!("127.0.0.1:{port}"));
        let mut free = || free.find(|address| TcpListener::bind(address).is_ok()).unwrap();
        let (address, plain, controller) = (free(), free(), free());
        folder.write(
            "server.properties",
            &format!(
                "process.roles=broker,controller
                node.id=7
                log.dirs=data
                controller.listener.names=CONTROLLER
                controller.quorum.voters=7@{controller}
                listeners=SASL_SSL://{address},PLAINTEXT://{plain},CONTROLLER://{controller}
                listener.security.protocol.map=SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
                sasl.enabled.mechanisms=SCRAM-SHA-512
                listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={MODULE} required;
                ssl.keystore.location=key.p12
                ssl.keystore.password={STORE_PASSWORD}
                broker.session.timeout.ms=600000
                offsets.topic.num.partitions=1
                offsets.topic.replication.factor=1
                transaction.state.log.num.partitions=1
                transaction.state.log.replication.factor=1
                transaction.state.log.min.isr=1"
            ),
        );
        succeed(java(&format!(
            "kafka.tools.StorageTool format -t c2VjdXJlZC1jbHVzdGVyLg -c server.properties \
             --add-scram SCRAM-SHA-512=[name=ci,password={LOGIN_PASSWORD}]"
        )));
        let log = File::create(folder.path().join("kafka.log")).unwrap();
        let broker = Running(java("kafka.Kafka server.properties").stderr(log).spawn().unwrap());
        let neighbour = java("")
            .args([repository("tests/cli/brokers/Neighbour.java"), plain])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        Self { address, neighbour: Running(neighbour.unwrap()), _broker: broker, folder }
    }

    /// A client's properties file, as Kafka's own tools take it.
    pub fn properties(&self, password: &str) -> String {
        format!(
            "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n\
             sasl.jaas.config={MODULE} required username=\"ci\" password=\"{password}\";\n\
             ssl.truststore.location={}\nssl.truststore.password={STORE_PASSWORD}\n",
            self.folder.path().join("trust.jks").display()
        )
    }

    /// What the cluster holds, as the other user sees it. The first call waits for the broker.
    pub fn survey(&mut self) -> String {
        let Running(neighbour) = &mut self.neighbour;
        neighbour.stdin.as_mut().unwrap().write_all(b"?").unwrap();
        let mut line = String::new();
        BufReader::new(neighbour.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let log = std::fs::read_to_string(self.folder.path().join("kafka.log")).unwrap();
        assert!(!line.is_empty(), "the other user has failed; the broker said:\n{log}");
        line.trim().into()
    }
}
