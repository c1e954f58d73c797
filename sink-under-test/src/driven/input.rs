//! The lines that the sink is fed.

use std::borrow::Cow;
use std::io::{BufRead, ErrorKind, Read};
use std::thread;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crossbeam_channel::{Receiver, Sender};
use serde::{Deserialize, Deserializer, de};

/// The input is read ahead by a few of these and no more, which is the source's back-pressure.
const CHUNK: usize = 64 << 10;
const LONGEST_LINE: usize = 64 << 20;

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Command {
    Begin { batch: u64 },
    Record(Fed),
    Commit { batch: u64 },
    Abort { batch: u64 },
}

#[derive(Debug, Deserialize)]
pub(super) struct Fed {
    id: u64,
    partition: i32,
    key: Option<Base64>,
    value: Option<Base64>,
    #[serde(default)]
    headers: Vec<FedHeader>,
}

#[derive(Debug, Deserialize)]
struct FedHeader {
    key: String,
    value: Option<Base64>,
}

impl Fed {
    pub fn with_record<T>(&self, use_it: impl FnOnce(&crate::Record<'_>) -> T) -> T {
        fn bytes(field: &Option<Base64>) -> Option<&[u8]> {
            field.as_ref().map(|decoded| decoded.0.as_slice())
        }
        let headers: Vec<_> =
            self.headers.iter().map(|header| (header.key.as_str(), bytes(&header.value))).collect();
        use_it(&crate::Record {
            position: self.id,
            partition: Some(self.partition),
            key: bytes(&self.key),
            value: bytes(&self.value),
            headers: &headers,
        })
    }
}

#[derive(Debug)]
struct Base64(Vec<u8>);

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
        let Text(text) = Text::deserialize(deserializer)?;
        STANDARD.decode(text.as_bytes()).map(Self).map_err(de::Error::custom)
    }
}

pub(super) enum Next {
    Command(Command),
    /// No whole line came in time.
    Idle,
    End,
}

/// Reads on a thread of its own, so that a wait for input can time out or be ended.
pub(super) struct Input {
    /// An empty chunk is the end.
    chunks: Receiver<Vec<u8>>,
    ender: Sender<Vec<u8>>,
    chunk: Vec<u8>,
    taken: usize,
    line: Vec<u8>,
}

impl Input {
    pub fn new(mut source: impl Read + Send + 'static) -> Self {
        let (sender, chunks) = crossbeam_channel::bounded(4);
        let ender = sender.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; CHUNK];
            loop {
                let length = match source.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    read => read.unwrap_or(0),
                };
                if sender.send(buffer[..length].to_vec()).is_err() || length == 0 {
                    return;
                }
            }
        });
        Self { chunks, ender, chunk: Vec::new(), taken: 0, line: Vec::new() }
    }

    /// A function that ends the input from another thread.
    pub fn ender(&self) -> impl FnOnce() + Send + use<> {
        let ender = self.ender.clone();
        move || drop(ender.send(Vec::new()))
    }

    /// The next command. A last line with no line end was cut off, and does not count.
    pub fn next(&mut self, patience: Option<Duration>) -> Result<Next, String> {
        let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
        loop {
            let mut rest = &self.chunk[self.taken..];
            self.taken += rest.read_until(b'\n', &mut self.line).unwrap_or(0);
            if self.line.len() > LONGEST_LINE {
                return Err(format!("a line is longer than {} MiB", LONGEST_LINE >> 20));
            }
            if self.line.ends_with(b"\n") {
                let command = serde_json::from_slice(&self.line).map_err(|e| self.unreadable(&e));
                self.line.clear();
                return command.map(Next::Command);
            }
            let chunk = match deadline {
                Some(deadline) => self.chunks.recv_deadline(deadline).ok(),
                None => self.chunks.recv().ok(),
            };
            match chunk {
                None => return Ok(Next::Idle),
                Some(chunk) if chunk.is_empty() => return Ok(Next::End),
                Some(chunk) => (self.chunk, self.taken) = (chunk, 0),
            }
        }
    }

    /// Discards all input up to its end.
    pub fn drain(self) {
        self.chunks.iter().take_while(|chunk| !chunk.is_empty()).for_each(drop);
    }

    fn unreadable(&self, error: &serde_json::Error) -> String {
        let start = String::from_utf8_lossy(&self.line[..self.line.len().min(80)]);
        format!("the line that starts {:?} cannot be read: {error}", start.trim_end())
    }
}
