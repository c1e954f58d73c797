//! The daemon's side.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::DaemonReply;
use crate::broker::{Lease, Shape};
use crate::error_chain::with_causes;
use crate::lab::{LabError, PrivateSocket, variables};
use crate::run::{RunError, Runner};

/// Long enough for the next test process to start.
const LINGER: Duration = Duration::from_secs(5);

pub(super) fn run() -> io::Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        // Rust turns SIGPIPE off only in `main`, and a test may go while it is being answered.
        let _sigpipe = signal(SignalKind::pipe())?;
        let listening = PrivateSocket::listen();
        let socket = listening.as_ref().map(|it| it.path().display().to_string()).map_err(ToString::to_string);
        writeln!(io::stdout(), "{}", json!(socket))?;
        let listener = listening?;

        let (runner, mut tests) = (Arc::new(OnceCell::new()), JoinSet::new());
        loop {
            tokio::select! {
                biased;
                accepted = listener.accept() => drop(tests.spawn(serve_test(accepted?, runner.clone()))),
                Some(_) = tests.join_next() => {}
                () = sleep(LINGER), if tests.is_empty() => break,
            }
        }
        drop(listener);
        if let Some(runner) = runner.get() {
            runner.stop().await;
        }
        Ok(())
    })
}

/// Greets a test, then answers each byte from it with the broker's log, until it hangs up.
async fn serve_test(mut test: UnixStream, runner: Arc<OnceCell<Runner>>) -> io::Result<()> {
    let lease = lease(&runner).await;
    let greeting: DaemonReply = match &lease {
        Ok(lease) => Ok(lease.broker().client().endpoint().bootstrap.join(",")),
        Err(error) => Err(with_causes(error)),
    };
    test.write_all(format!("{}\n", json!(greeting)).as_bytes()).await?;
    let Ok(lease) = lease else { return Ok(()) };
    let mark = lease.broker().log_mark().await;
    loop {
        test.read_u8().await?;
        let log = lease.broker().log_since(&mark).await;
        test.write_all(format!("{}\n", json!(log)).as_bytes()).await?;
    }
}

async fn lease(runner: &OnceCell<Runner>) -> Result<Lease, LabError> {
    let options = variables::options()?;
    let start = async || Runner::new(options, Default::default(), &mut |_| {}).await;
    let runner = runner.get_or_try_init(start).await?;
    let lease = runner.pool.lease(&Shape::SINGLE, false).await;
    Ok(lease.map_err(RunError::from)?)
}
