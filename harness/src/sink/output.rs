//! The end of what a sink has printed, in bounded memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::io::{AsyncRead, AsyncReadExt};

const KEPT_BYTES: usize = 1 << 20;
const QUOTED_LINES: usize = 12;
const QUOTED_WIDTH: usize = 300;

#[derive(Debug, Clone, Default)]
pub(crate) struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Tail {
    fn lock(&self) -> MutexGuard<'_, VecDeque<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps what `output` gives, until it ends.
    pub async fn follow(&self, mut output: impl AsyncRead + Unpin) {
        let mut chunk = vec![0; 16 << 10];
        while let Ok(read @ 1..) = output.read(&mut chunk).await {
            self.push(&chunk[..read]);
        }
    }

    pub fn push(&self, bytes: &[u8]) {
        let mut kept = self.lock();
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.lock().make_contiguous().to_vec()
    }

    /// The last lines, to follow a sentence in a message.
    pub fn quoted(&self) -> String {
        let bytes = self.bytes();
        let text = String::from_utf8_lossy(&bytes);
        let last: Vec<&str> =
            text.lines().filter(|line| !line.trim().is_empty()).rev().take(QUOTED_LINES).collect();
        if last.is_empty() {
            return " It printed nothing.".to_owned();
        }
        let quoted =
            last.iter().rev().map(|line| format!("\n  | {}", printable(line, QUOTED_WIDTH)));
        format!(" Its last output:{}", quoted.collect::<String>())
    }
}

/// The start of a sink's text, with control characters spelt out.
pub(super) fn printable(text: &str, width: usize) -> String {
    let mut shown = String::new();
    for character in text.chars().take(width) {
        match character {
            '\t' => shown.push(' '),
            control if control.is_control() => shown.extend(control.escape_default()),
            other => shown.push(other),
        }
    }
    shown.extend(text.chars().nth(width).map(|_| '…'));
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flood_of_output_keeps_only_its_end() {
        let tail = Tail::default();
        tail.follow(tokio::io::repeat(b'x').take(5 << 20).chain(&b"\nlast \x1b[31m\xff"[..])).await;
        assert_eq!(tail.bytes().len(), KEPT_BYTES);
        assert!(tail.quoted().ends_with("x…\n  | last \\u{1b}[31m\u{fffd}"));
    }
}
