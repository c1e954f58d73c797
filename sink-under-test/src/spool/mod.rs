//! The two strategies for getting a batch back after an abort.

pub(crate) mod frame;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::parts::Context;
use crate::seam::{Halt, Resend, Spool};
use crate::{Error, Fatal, Monitor, Record, Strategy};

/// How much goes to or from the file at a time: few system calls, and it stays in the CPU's cache.
const CHUNK: usize = 256 << 10;

pub(crate) fn for_strategy(context: &Context) -> Box<dyn Spool> {
    let limits = &context.config.spool;
    match context.config.strategy {
        Strategy::Rewind => Box::new(Nothing),
        Strategy::Spool => Box::new(Spilling {
            memory: limits.memory,
            cap: limits.cap.unwrap_or(u64::MAX),
            folder: limits.folder.clone().unwrap_or_else(std::env::temp_dir),
            monitor: context.monitor.clone(),
            head: Vec::new(),
            file: None,
            tail: Vec::new(),
            bytes: 0,
        }),
    }
}

/// Keeps nothing, and asks the source.
struct Nothing;

impl Spool for Nothing {
    fn append(&mut self, _: &Record<'_>) -> Result<(), Fatal> {
        Ok(())
    }

    fn replay(&mut self, _: &mut Resend<'_>) -> Result<(), Halt> {
        Err(Error::Rewind.into())
    }

    fn clear(&mut self) {}
}

/// Keeps the batch as frames: in `head`, then in `file`, then in `tail`.
struct Spilling {
    memory: u64,
    cap: u64,
    folder: PathBuf,
    monitor: Monitor,
    /// Keeps its capacity between batches: fresh pages cost more than the copy into them.
    head: Vec<u8>,
    /// Has no name, so it cannot outlive the process.
    file: Option<File>,
    /// Frames on their way to the file.
    tail: Vec<u8>,
    bytes: u64,
}

impl Spilling {
    fn spill(&mut self, record: &Record<'_>) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        frame::encode(record, &mut self.tail);
        if self.tail.len() >= CHUNK {
            // A replay that was cut short has left the cursor elsewhere.
            file.seek(SeekFrom::End(0))?;
            file.write_all(&self.tail)?;
            self.tail.clear();
        }
        Ok(())
    }

    fn replay_from(&self, mut frames: impl Read, send: &mut Resend<'_>) -> Result<(), Halt> {
        let (mut body, mut left) = (Vec::new(), self.bytes);
        while left > 0 {
            left -= frame::read(&mut frames, left, &mut body).map_err(|e| self.failed(&e))?;
            let mut headers = Vec::new();
            let record = frame::decode(&body, &mut headers)
                .ok_or_else(|| self.failed(&io::ErrorKind::InvalidData.into()))?;
            send(&record.headers(&headers))?;
        }
        Ok(())
    }

    fn failed(&self, error: &io::Error) -> Fatal {
        Fatal::SpoolFile { folder: self.folder.clone(), cause: error.to_string() }
    }
}

impl Spool for Spilling {
    fn append(&mut self, record: &Record<'_>) -> Result<(), Fatal> {
        let size = frame::size(record);
        if self.bytes + size > self.cap {
            return Err(Fatal::SpoolCap { cap: self.cap });
        }
        if self.bytes + size <= self.memory {
            frame::encode(record, &mut self.head);
        } else {
            self.spill(record).map_err(|error| self.failed(&error))?;
        }
        self.bytes += size;
        self.monitor.counters().spool_bytes.add(size);
        Ok(())
    }

    fn replay(&mut self, send: &mut Resend<'_>) -> Result<(), Halt> {
        let Some(mut file) = self.file.as_ref() else {
            return self.replay_from(self.head.as_slice(), send);
        };
        file.rewind().map_err(|error| self.failed(&error))?;
        let file = BufReader::with_capacity(CHUNK, file);
        self.replay_from(self.head.as_slice().chain(file).chain(self.tail.as_slice()), send)
    }

    fn clear(&mut self) {
        self.head.clear();
        self.file = None;
        self.tail.clear();
        self.monitor.counters().spool_bytes.subtract(std::mem::take(&mut self.bytes));
    }
}

impl Drop for Spilling {
    fn drop(&mut self) {
        self.clear();
    }
}
