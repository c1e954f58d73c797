//! Helpers for faults that have no effect until the sink sends a frame or opens a connection. Such
//! a fault fires at its first hit, and its duration counts from then.

use std::num::NonZeroU32;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{FaultError, Injection, State};
use crate::proxy::Treatment;

impl Injection {
    /// Lets the run continue, and waits for a rule to report a hit. `None` if the fault ends first.
    pub async fn wait_for_hit<T>(&mut self, hits: &mut UnboundedReceiver<T>) -> Option<T> {
        self.context.triggers.set_state(self.index, State::Armed);
        let healing = self.healing.clone();
        let ended = async {
            match &mut self.end_trigger {
                Some(end_trigger) => end_trigger.await.ok(),
                None => std::future::pending().await,
            }
        };
        let trigger_match = tokio::select! {
            biased;
            hit = hits.recv() => return hit,
            trigger_match = ended => trigger_match,
            () = healing.cancelled() => None,
        };
        self.when_cleared(move || drop(trigger_match));
        None
    }

    /// Records the first hit of a fault that stays active until its end, or until its last hit.
    pub fn fired_on_first_hit(&self, message: String) {
        self.fired_with_state(
            if self.fault.end.is_some() { State::Active } else { State::Armed },
            message,
        );
    }

    /// Waits for `done`, or for the fault's end if that comes first.
    pub async fn wait_for_end_or(
        &mut self,
        done: impl Future<Output = ()>,
    ) -> Result<(), FaultError> {
        if self.fault.end.is_none() {
            self.healing.run_until_cancelled(done).await;
            return Ok(());
        }
        tokio::select! {
            biased;
            ended = self.wait_for_end() => ended,
            () = done => Ok(()),
        }
    }

    /// How many hits the fault has: `times` if set, unlimited if it has an end, and otherwise one.
    pub fn times(&self, times: Option<NonZeroU32>) -> u32 {
        times.map_or(if self.fault.end.is_some() { u32::MAX } else { 1 }, NonZeroU32::get)
    }

    /// For a fault that has changed the broker's state: releases the matched frame, and waits until
    /// the broker gives the sink one of these errors. `false` if the fault ends first.
    pub async fn wait_for_refusal(&mut self, is_refusal: fn(i16) -> bool) -> bool {
        let (hit, mut hits) = unbounded_channel();
        self.add_frame_rule(move |frame| {
            if frame.reply.is_some_and(|reply| is_refusal(reply.error)) {
                hit.send(()).ok();
            }
            None
        });
        self.treat(Treatment::Pass);
        self.wait_for_hit(&mut hits).await.is_some()
    }

    /// Fires at such a refusal, and then waits for the fault's end.
    pub async fn fire_on_refusal(
        &mut self,
        is_refusal: fn(i16) -> bool,
        message: String,
    ) -> Result<(), FaultError> {
        if !self.wait_for_refusal(is_refusal).await {
            return Ok(());
        }
        self.fired(message);
        self.wait_for_end().await
    }
}
