//! Fails the TLS handshake or the login of new connections.

use std::num::NonZeroU32;
use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc};

use super::{FaultError, Injection};
use crate::history::{Api, ConnectionId, EventKind};
use crate::journal::Cursor;
use crate::proxy::{Admission, HUNG_UP, Treatment};

impl Injection {
    /// Resets the open connections, and gives `admission` to the new ones from the `first` on.
    pub async fn refuse_connections(
        &mut self,
        admission: Admission,
        first: Option<NonZeroU32>,
        times: Option<NonZeroU32>,
        message: &str,
    ) -> Result<(), FaultError> {
        let (first, times) = (first.map_or(1, NonZeroU32::get), self.times(times));
        let (hit, mut hits) = mpsc::unbounded_channel();
        let refusals = Arc::new(Semaphore::new(times as usize));
        let (left, journal, mut seen) = (refusals.clone(), self.context.journal.clone(), 0);
        self.add_admission_rule(move |connection| {
            seen += 1;
            if seen < first {
                return None;
            }
            left.try_acquire().ok()?.forget();
            hit.send((connection, journal.upcoming())).ok();
            Some(admission)
        });
        self.context.proxy.reset(None);
        self.treat(Treatment::Cut);
        let Some(first_hit) = self.wait_for_hit(&mut hits).await else { return Ok(()) };
        self.fired_on_first_hit(format!("{message}{}", self.timing()));
        self.wait_for_end_or(async {
            // After a reset, librdkafka drops its first new connections unread. A client that
            // rejects a certificate with no alert looks the same, and must get through in the end.
            let is_certificate = matches!(admission, Admission::Certificate(_));
            let mut replacements = if is_certificate { times } else { u32::MAX };
            let (mut next, mut missing) = (Some(first_hit), times);
            while let Some((connection, events)) = next {
                if replacements > 0 && is_abandoned(connection, events).await {
                    replacements -= 1;
                    refusals.add_permits(1);
                } else {
                    missing -= 1;
                }
                next = if missing > 0 { hits.recv().await } else { None };
            }
        })
        .await
    }
}

/// Whether the sink closes the connection with no sign that it has met the refusal.
async fn is_abandoned(connection: ConnectionId, mut events: Cursor) -> bool {
    let outcome = events.find(|event| match &event.kind {
        EventKind::Disconnected { connection: ended, reason } if *ended == connection => {
            Some(reason.starts_with(HUNG_UP))
        }
        // The sink has accepted the certificate.
        EventKind::Request(it) if it.connection == connection => {
            let logs_in =
                matches!(it.api, Api::ApiVersions | Api::SaslHandshake | Api::SaslAuthenticate);
            (!logs_in).then_some(false)
        }
        _ => None,
    });
    outcome.await
}
