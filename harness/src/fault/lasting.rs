//! Waits for the event that ends a fault.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{FaultError, Strike};
use crate::history::{Event, Request, What};
use crate::scenario::{End, EndWord};

/// librdkafka looks for timed-out records once a second.
const TIME_TO_NOTICE: Duration = Duration::from_millis(1500);
/// For a sink that will say when it has noticed.
const TIME_TO_REPORT: Duration = Duration::from_secs(5);
/// A broker tells no one when it expires a transaction, so it has to be asked.
const EXPIRY_POLL: Duration = Duration::from_millis(50);

impl Strike {
    /// Returns at the scenario's `until` or `for`, at healing if that comes first, and at once
    /// if the fault has no end.
    pub async fn lasts(&mut self) -> Result<(), FaultError> {
        if let Some(ending) = self.ending.take() {
            // The frame that ends the fault waits until the fault is lifted.
            let catch = self.healing.run_until_cancelled(ending).await;
            self.when_lifted(move || drop(catch));
            return Ok(());
        }
        self.healing.run_until_cancelled(self.end()).await.unwrap_or(Ok(()))
    }

    async fn end(&self) -> Result<(), FaultError> {
        let (timeouts, instance) = (self.stage.timeouts, self.instance());
        let exited =
            |what: &What| matches!(what, What::Exited { instance: i, .. } if *i == instance);
        let mut events = self.since.clone();
        match self.fault.end {
            None | Some(End::Event(_)) => {}
            Some(End::After(time)) => sleep(time).await,
            Some(End::Word(EndWord::CallTimeout)) => self.timed_out(timeouts.call).await,
            Some(End::Word(EndWord::DeliveryTimeout)) => self.timed_out(timeouts.delivery).await,
            Some(End::Word(EndWord::TransactionExpired)) => {
                if !self.expiry().await? {
                    sleep(timeouts.transaction).await;
                }
            }
            Some(End::Word(EndWord::Retry)) => {
                let retried = |what: &What| match (self.request.as_deref(), what) {
                    (Some(struck), What::Request(sent)) => is_retry(struck, sent),
                    _ => false,
                };
                events.until(|what| exited(what) || retried(what)).await;
            }
            Some(End::Word(EndWord::SinkError)) => {
                events.until(|what| exited(what) || matches!(what, What::Error { .. })).await;
            }
            Some(End::Word(EndWord::Healing)) => std::future::pending().await,
        }
        Ok(())
    }

    /// Waits until a timeout has passed and the sink has shown it, or has had time to notice.
    async fn timed_out(&self, limit: Duration) {
        let instance = self.instance();
        let shows_it = |event: &Event| {
            let trouble = match event.what {
                What::Health { instance: i, healthy: false }
                | What::Error { instance: i, .. }
                | What::Exited { instance: i, .. } => i == instance,
                _ => false,
            };
            // The sink's clock started a little before the strike; sooner trouble is of another kind.
            (trouble && event.at.since(self.began) >= limit / 2).then_some(())
        };
        let grace = if self.will_report() { TIME_TO_REPORT } else { TIME_TO_NOTICE };
        let mut events = self.since.clone();
        let (_, ()) = tokio::join!(timeout(limit + grace, events.find(shows_it)), sleep(limit));
    }

    /// Whether the struck instance reports its health and was healthy, so that trouble will show.
    fn will_report(&self) -> bool {
        let struck = self.instance();
        self.stage.journal.read(|events| {
            let before = events.iter().rev().filter(|event| event.at <= self.began);
            let mut answers = before.filter_map(|event| match &event.what {
                What::Health { instance, healthy } if *instance == struck => Some(*healthy),
                What::Greeted { instance, capabilities } if *instance == struck => {
                    Some(capabilities.iter().any(|capability| capability == "health"))
                }
                _ => None,
            });
            answers.next().unwrap_or(false)
        })
    }

    /// Waits until the sink's open transaction is no longer open. False if it has none.
    pub async fn expiry(&self) -> Result<bool, FaultError> {
        let Some(id) = self.transactional_id() else { return Ok(false) };
        let client = self.stage.broker.client();
        let open = async || {
            let transaction = client.transaction(&id).await?;
            Ok::<_, FaultError>(transaction.filter(|found| found.open).map(|found| found.producer))
        };
        let Some(producer) = open().await? else { return Ok(false) };
        while open().await? == Some(producer) {
            sleep(EXPIRY_POLL).await;
        }
        Ok(true)
    }
}

fn is_retry(struck: &Request, sent: &Request) -> bool {
    let same_write = sent.writes.iter().any(|write| struck.writes.contains(write));
    (sent.instance, sent.api) == (struck.instance, struck.api)
        && (struck.writes.is_empty() || same_write)
}
