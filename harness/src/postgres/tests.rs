//! The database and its proxy, on a real server.

use std::collections::BTreeSet;
use std::path::Path;
use std::pin::pin;

use bytes::Bytes;
use futures::SinkExt;
use rstest::rstest;
use tokio::sync::{mpsc, oneshot};
use tokio_postgres::error::SqlState;

use super::*;
use crate::client::Endpoint;
use crate::history::{Api, IdRange, InstanceId, Reply, Request};
use crate::journal::Journal;
use crate::proxy::{Decision, Hook, PostgresProxy, Proxy, Settings, Treatment};
use crate::wire::{Anonymous, Record};

const SCHEMA: &str = "CREATE TABLE orders (key text, value bytea);
    CREATE FUNCTION store(text) RETURNS void LANGUAGE sql AS 'INSERT INTO orders VALUES ($1)'";
const INSERT: &str = "INSERT INTO orders (key) VALUES ($1)";

/// A request, whether this is its reply, and the way to let it go on.
type Held = (Arc<Request>, bool, oneshot::Sender<Treatment>);

struct HoldAll(mpsc::UnboundedSender<Held>);

impl HoldAll {
    fn hold(&self, request: &Arc<Request>, is_reply: bool) -> Decision {
        let (sender, treatment) = oneshot::channel();
        self.0.send((request.clone(), is_reply, sender)).ok();
        Decision::Later(treatment)
    }
}

impl Hook for HoldAll {
    fn request(&self, request: &Arc<Request>) -> Decision {
        self.hold(request, false)
    }

    fn reply(&self, request: &Arc<Request>, _: &Reply) -> Decision {
        self.hold(request, true)
    }
}

struct Fixture {
    database: Arc<Database>,
    environment: [(String, String); 7],
    held: mpsc::UnboundedReceiver<Held>,
    proxy: Proxy,
}

impl Fixture {
    async fn new() -> Self {
        Self::on(&Postgres::new(None), SCHEMA).await
    }

    async fn on(postgres: &Postgres, schema: &str) -> Self {
        let database = Arc::new(postgres.reserve("run-1").await.unwrap());
        database.create(Some(&("schema.sql".into(), schema.into()))).await.unwrap();
        let (hold, held) = mpsc::unbounded_channel();
        let proxy = Proxy::new(Settings {
            upstream: Endpoint { bootstrap: Vec::new(), security: Default::default() },
            journal: Journal::new(),
            hook: Arc::new(HoldAll(hold)),
            identify: Arc::new(Anonymous),
            security: Default::default(),
            listen: Default::default(),
        });
        let proxy = proxy.unwrap();
        let address =
            PostgresProxy::new(&proxy, database.upstream(true, None)).address(InstanceId(1));
        Self { environment: database.environment(address.unwrap()), database, held, proxy }
    }

    async fn client(&self) -> Client {
        connect(&self.environment[0].1.parse().unwrap()).await.unwrap()
    }

    async fn committed(&self) -> BTreeSet<u64> {
        let query = "SELECT key, value FROM orders".to_owned();
        let rows = RowReader::new(self.database.clone(), query).read().await.unwrap();
        let id = |row: &Record| str::from_utf8(&row.key.as_ref().unwrap()[3..]).unwrap().parse();
        rows.iter().map(|row| id(row).unwrap()).collect()
    }

    /// Asserts that rows appear at the requests that the proxy calls commits, and at no others.
    async fn assert_commits_are_known(&mut self, sink: impl Future<Output = ()>) -> BTreeSet<u64> {
        let (mut sink, mut before) = (pin!(sink), BTreeSet::new());
        loop {
            let (request, is_reply, _release) = tokio::select! {
                () = &mut sink => break,
                held = self.held.recv() => held.unwrap(),
            };
            let now = self.committed().await;
            let new = &now - &before;
            let new = new.first().zip(new.last()).map(|(a, b)| IdRange::new(*a, *b));
            let commits = is_reply && request.api == Api::SqlCommit;
            let named = commits.then(|| request.sql.as_ref().unwrap().ids.unwrap());
            assert_eq!(new, named, "{request:?}");
            before = now;
        }
        assert_eq!(self.committed().await, before);
        before
    }

    /// Gives the first request of a kind, or its reply, a treatment, and lets all else pass.
    async fn treating<T>(
        &mut self,
        (api, on_reply): (Api, bool),
        treatment: Treatment,
        sink: impl Future<Output = T>,
    ) -> T {
        let (mut sink, mut treatment) = (pin!(sink), Some(treatment));
        loop {
            let (request, is_reply, release) = tokio::select! {
                outcome = &mut sink => return outcome,
                held = self.held.recv() => held.unwrap(),
            };
            let is_it = (request.api, is_reply) == (api, on_reply);
            treatment.take_if(|_| is_it).map(|treatment| release.send(treatment));
        }
    }
}

#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn the_proxy_knows_where_a_transaction_commits() {
    let mut fixture = Fixture::new().await;
    let mut client = fixture.client().await;
    let sink = async {
        client.execute(INSERT, &[&"id-1"]).await.unwrap();
        client.batch_execute("begin; select store('id-2')").await.unwrap();
        client.batch_execute("commit and chain").await.unwrap();
        client.execute(INSERT, &[&"id-3"]).await.unwrap();
        client.execute("END", &[]).await.unwrap();
        client.batch_execute("begin; update orders set key = '' where false").await.unwrap();
        client.batch_execute("commit").await.unwrap();

        let transaction = client.transaction().await.unwrap();
        transaction.execute(INSERT, &[&"id-99"]).await.unwrap();
        transaction.execute("select 1 / (count(*) - count(*)) from orders", &[]).await.unwrap_err();
        transaction.commit().await.unwrap();

        let insert = client.prepare(INSERT).await.unwrap();
        let pipelined = (client.execute(&insert, &[&"id-4"]), client.execute(&insert, &[&"id-5"]));
        tokio::try_join!(pipelined.0, pipelined.1).unwrap();
        let mut copy = pin!(client.copy_in("COPY orders (key) FROM STDIN").await.unwrap());
        copy.send(Bytes::from("id-6\nid-7\n")).await.unwrap();
        copy.finish().await.unwrap();
    };
    assert_eq!(fixture.assert_commits_are_known(sink).await, BTreeSet::from_iter(1..=7));
}

#[rstest]
#[case::psycopg("../../../examples/venv.sh psycopg && psycopg/.venv/bin/python psycopg/writes.py")]
#[case::jdbc(
    "cd jdbc && mvn --batch-mode --quiet compile dependency:copy-dependencies \
     && java --class-path 'target/classes:target/dependency/*' Writes"
)]
#[case::pgx("go run -C pgx .")]
#[case::node("cd node && npm install --silent --no-audit --no-fund && node writes.js")]
#[ignore = "needs PostgreSQL, Python, Maven, Go and Node: run .ci/postgres all"]
#[tokio::test]
async fn the_proxy_knows_where_a_driver_commits(#[case] script: &str) {
    let mut fixture = Fixture::new().await;
    let mut command = tokio::process::Command::new("sh");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/postgres-drivers");
    command.args(["-c", script]).current_dir(folder).envs(fixture.environment.clone());
    let sink = async { assert!(command.status().await.unwrap().success()) };
    assert_eq!(fixture.assert_commits_are_known(sink).await, BTreeSet::from_iter(1..=20));
}

#[rstest]
#[case::request(false, &[])]
#[case::reply(true, &[1])]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn a_sink_cannot_tell_which_half_of_a_commit_was_lost(
    #[case] on_reply: bool,
    #[case] committed: &[u64],
) {
    let mut fixture = Fixture::new().await;
    let client = fixture.client().await;
    let outcome = fixture
        .treating((Api::SqlCommit, on_reply), Treatment::Cut, client.execute(INSERT, &[&"id-1"]))
        .await;
    assert_eq!(outcome.unwrap_err().code(), None);
    assert!(fixture.proxy.closed(InstanceId(1)).await);
    assert_eq!(Vec::from_iter(fixture.committed().await), committed);
}

#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn a_late_commit_lands_after_its_sink_has_gone() {
    let mut fixture = Fixture::new().await;
    let client = fixture.client().await;
    let ((deliver, release), (answered, reply)) = (oneshot::channel(), oneshot::channel());
    let sink = async {
        client.batch_execute("begin; select store('id-1')").await.unwrap();
        client.batch_execute("commit").await
    };
    let late = Treatment::Detach { cut: true, release, answered };
    fixture.treating((Api::SqlCommit, false), late, sink).await.unwrap_err();
    assert!(fixture.proxy.closed(InstanceId(1)).await);
    assert_eq!(fixture.committed().await, [].into());
    deliver.send(()).unwrap();
    assert!(reply.await.unwrap().accepted());
    assert_eq!(fixture.committed().await, [1].into());
}

#[rstest]
#[case::explicit("begin; select store('id-1')", "commit", false)]
#[case::prepared("begin; select store('id-1')", "commit", true)]
#[case::autocommit("", "select store('id-1')", false)]
#[case::prepared_autocommit("", "select store('id-1')", true)]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn the_server_itself_refuses_a_commit_and_the_session_goes_on(
    #[case] before: &str,
    #[case] commit: &str,
    #[case] is_prepared: bool,
) {
    let mut fixture = Fixture::new().await;
    let client = fixture.client().await;
    let sink = async {
        client.batch_execute(before).await.unwrap();
        let refusal = if is_prepared {
            client.execute(commit, &[]).await.unwrap_err()
        } else {
            client.batch_execute(commit).await.unwrap_err()
        };
        client.execute(INSERT, &[&"id-2"]).await.unwrap();
        refusal
    };
    let refusal = fixture.treating((Api::SqlCommit, false), Treatment::error(0, None), sink).await;
    assert_eq!(refusal.code(), Some(&SqlState::T_R_SERIALIZATION_FAILURE));
    assert_eq!(fixture.committed().await, [2].into());
}

#[rstest]
#[case::simple("begin", "select store('id-1')", false)]
#[case::prepared("begin", "select store('id-1')", true)]
#[case::with_its_begin("", "begin; select store('id-1')", false)]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn a_commit_after_a_refused_write_commits_nothing(
    #[case] before: &str,
    #[case] write: &str,
    #[case] is_prepared: bool,
) {
    let mut fixture = Fixture::new().await;
    let client = fixture.client().await;
    let sink = async {
        client.batch_execute(before).await.unwrap();
        let refusal = if is_prepared {
            client.execute(write, &[]).await.unwrap_err()
        } else {
            client.batch_execute(write).await.unwrap_err()
        };
        let next = client.batch_execute("select store('id-2')").await.unwrap_err();
        client.batch_execute("commit; select store('id-3')").await.unwrap();
        [refusal, next].map(|error| error.code().unwrap().code().to_owned())
    };
    let refuse = Treatment::error(0, None);
    assert_eq!(fixture.treating((Api::SqlWrite, false), refuse, sink).await, ["40001", "25P02"]);
    assert_eq!(fixture.committed().await, [3].into());
}

#[rstest]
#[case("SELECT key, value FROM a", true)]
#[case("SELECT id, value FROM a", false)]
#[case("SELECT key, body FROM a", false)]
#[case("SELECT key, body::text FROM a", false)]
#[case("SELECT key, value FROM made_by_the_sink", false)]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn only_plain_columns_that_may_be_null_show_nulls(#[case] query: &str, #[case] shows: bool) {
    let schema = "CREATE TABLE a (id text PRIMARY KEY, key text, value bytea, body jsonb)";
    let fixture = Fixture::on(&Postgres::new(None), schema).await;
    assert_eq!(RowReader::new(fixture.database, query.into()).shows_nulls().await.unwrap(), shows);
}

#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn a_crash_keeps_what_was_committed_and_nothing_else() {
    let fixture = Fixture::new().await;
    let client = fixture.database.connect().await.unwrap();
    client.batch_execute("select store('id-1')").await.unwrap();
    client.batch_execute("begin; select store('id-2')").await.unwrap();
    let is_down = async { assert!(fixture.database.connect().await.is_err()) };
    fixture.database.crash(is_down).await.unwrap();
    assert!(fixture.database.log().unwrap().contains("automatic recovery"));
    assert_eq!(fixture.committed().await, [1].into());
}

#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn on_a_named_server_only_the_runs_database_is_touched() {
    let host = Fixture::new().await;
    let url = host.database.environment(host.database.address())[0].1.clone();
    let admin = host.database.connect().await.unwrap();
    let count = async || admin.execute("SELECT FROM pg_database", &[]).await.unwrap();
    let (postgres, before) = (Postgres::new(Some(url)), count().await);
    assert!(!postgres.prepare().await.unwrap());

    let taken = postgres.reserve("run-1").await.unwrap();
    assert!(taken.create(None).await.unwrap_err().0.contains("already exists"));
    taken.remove().await.unwrap();
    assert_eq!(count().await, before);

    let own = postgres.reserve("run-2").await.unwrap();
    own.create(None).await.unwrap();
    let prepare = "begin; create table t (); prepare transaction 'left'";
    own.connect().await.unwrap().batch_execute(prepare).await.unwrap();
    assert_eq!(count().await, before + 1);
    own.remove().await.unwrap();
    assert_eq!(count().await, before);

    let mut other: Config = host.environment[0].1.parse().unwrap();
    let refusal = connect(other.dbname("postgres")).await.unwrap_err();
    assert!(refusal.0.contains("only the database of ONECOPY_POSTGRES_URL"), "{refusal}");
}

#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn a_record_comes_back_from_every_type_of_column() {
    let types = ["bytea", "text", "varchar", "json", "jsonb"];
    let schema = types.map(|it| format!("CREATE TABLE in_{it} (n serial, key {it}, value {it});"));
    let fixture = Fixture::on(&Postgres::new(None), &schema.concat()).await;
    let field = |text: &'static str| Some(Bytes::from(text));
    let records = [(field("id-1"), field(r#"{"id": 1}"#)), (None, field("")), (field(r"\x"), None)];
    let records = records.map(|(key, value)| Record { key, value, headers: Vec::new() });
    for kind in types {
        let insert = format!("INSERT INTO in_{kind} (key, value) VALUES ($1, $2)");
        let writer = RowWriter::new(fixture.database.clone(), insert);
        assert_eq!(writer.takes_nulls().await, !kind.starts_with("json"));
        for commit in [false, true] {
            writer.write(records.iter().cloned(), commit).await.unwrap();
        }
        let query = format!("SELECT * FROM in_{kind} ORDER BY n");
        assert_eq!(RowReader::new(fixture.database.clone(), query).read().await.unwrap(), records);
    }
    let mut numbers = RowReader::new(fixture.database.clone(), "SELECT n, key FROM in_text".into());
    assert!(numbers.read().await.unwrap_err().0.contains("cast it, as in `n::text`"));
}

#[ignore = "needs PostgreSQL: run .ci/postgres"]
#[tokio::test]
async fn a_mistake_in_the_schema_is_named_with_its_line() {
    let database = Postgres::new(None).reserve("run-1").await.unwrap();
    let schema = ("schema.sql".into(), "-- é\r\nCREATE TABLE a ();\r\nCREATE TABEL b ();".into());
    let refusal = database.create(Some(&schema)).await.unwrap_err().0;
    assert!(refusal.starts_with("cannot apply schema.sql, line 3: ERROR: syntax"), "{refusal}");
}
