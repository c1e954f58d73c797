//! `--stress`: uneven timing and a busy machine, to bring out races.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tokio::sync::oneshot;

use crate::fault::FrameRule;
use crate::proxy::{Decision, Treatment};

const DELAYED_SHARE: f64 = 0.3;
const LONGEST_DELAY_MICROS: u64 = 25_000;

/// Delays some frames by a few milliseconds. Each connection keeps its order.
pub(crate) fn jitter(seed: u64) -> FrameRule {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    Box::new(move |_| {
        random.random_bool(DELAYED_SHARE).then(|| {
            let delay = Duration::from_micros(random.random_range(..LONGEST_DELAY_MICROS));
            let (release, treatment) = oneshot::channel();
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                release.send(Treatment::Pass).ok();
            });
            Decision::Later(treatment)
        })
    })
}

/// Keeps every core busy until it is dropped.
pub(crate) struct Contention(Arc<AtomicBool>);

impl Contention {
    pub fn start() -> Self {
        let over = Arc::new(AtomicBool::new(false));
        for _ in 0..crate::os::cores() {
            let over = over.clone();
            std::thread::spawn(move || {
                while !over.load(Ordering::Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        Self(over)
    }
}

impl Drop for Contention {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
