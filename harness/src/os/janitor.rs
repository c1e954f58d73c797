//! A shell that outlives onecopy just long enough to clean up after it.
//!
//! It reads from a pipe that only this process can write to. The kernel closes that pipe however
//! the process ends, so this also covers SIGKILL, `process::exit` and statics that are never dropped.

use std::{
    ffi::OsStr,
    io::{self, PipeWriter, Write},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::{Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

struct Janitor {
    pipe: PipeWriter,
    last_id: u64,
}

static JANITOR: Mutex<Option<Janitor>> = Mutex::new(None);

fn janitor() -> MutexGuard<'static, Option<Janitor>> {
    JANITOR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn hired(slot: &mut Option<Janitor>) -> io::Result<&mut Janitor> {
    if let Some(janitor) = slot {
        return Ok(janitor);
    }
    let (input, pipe) = io::pipe()?;
    Command::new("/bin/sh")
        .args(["-c", include_str!("janitor.sh"), "onecopy-janitor"])
        .current_dir("/")
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    Ok(slot.insert(Janitor { pipe, last_id: 0 }))
}

/// Starts the janitor now, so that a later [`Chore::new`] is a single write.
pub(super) fn hire() -> io::Result<()> {
    hired(&mut janitor()).map(drop)
}

/// Clean-up that is done when this process ends, unless the value was dropped before.
#[derive(Debug)]
pub(crate) struct Chore(u64);

impl Chore {
    /// `script` is shell code, which finds `arguments` in `$1`, `$2` and so on. It runs in `/`.
    pub(crate) fn new(script: &'static str, arguments: &[&OsStr]) -> io::Result<Chore> {
        let mut slot = janitor();
        let janitor = hired(&mut slot)?;
        janitor.last_id += 1;
        let mut line = format!("{} set --", janitor.last_id).into_bytes();
        for argument in arguments {
            push_quoted(&mut line, argument.as_bytes());
        }
        line.extend(b"; eval");
        push_quoted(&mut line, script.as_bytes());
        line.push(b'\n');
        janitor.pipe.write_all(&line)?;
        Ok(Chore(janitor.last_id))
    }
}

impl Drop for Chore {
    fn drop(&mut self) {
        if let Some(janitor) = janitor().as_mut() {
            // A janitor that cannot be told has gone, and will not do the chore either.
            let _ = janitor.pipe.write_all(format!("{}\n", self.0).as_bytes());
        }
    }
}

/// Appends one shell word that stands for exactly these bytes and stays on one line.
fn push_quoted(line: &mut Vec<u8>, text: &[u8]) {
    line.extend(b" '");
    for &byte in text {
        match byte {
            b'\'' => line.extend(br"'\''"),
            b'\n' => line.extend(br#"'"$newline"'"#),
            _ => line.push(byte),
        }
    }
    line.push(b'\'');
}
