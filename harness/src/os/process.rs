//! A child process together with all that it starts.

use std::{
    io,
    process::ExitStatus,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::{Chore, janitor, memory};

/// A child in its own process group. The group is killed on drop, and if onecopy dies.
#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    signals: Signals,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Process> {
        janitor::hire()?;
        let child = command.process_group(0).spawn()?;
        let id = child.id().expect("a child has an id until it is waited for");
        let group = Group { leader: Some(Pid::from_raw(id.cast_signed())), ..Group::default() };
        let process = Process { child, signals: Signals(Arc::new(Mutex::new(group))) };
        let chore = Chore::new(r#"kill -s KILL -- "-$1""#, &[id.to_string().as_ref()])?;
        process.signals.group().chore = Some(chore);
        Ok(process)
    }

    pub(crate) fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

    pub(crate) fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    pub(crate) fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr.take()
    }

    pub(crate) fn signals(&self) -> Signals {
        self.signals.clone()
    }

    /// Waits for the child to exit, then kills what is left of its group. Safe to cancel.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await;
        self.signals.disband();
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signals.disband();
    }
}

#[derive(Debug, Default)]
struct Group {
    /// `None` once the id may have passed to a stranger.
    leader: Option<Pid>,
    chore: Option<Chore>,
    peak_memory: Option<u64>,
}

/// Signals the whole group of a [`Process`]. Does nothing once that has ended.
#[derive(Clone, Debug)]
pub(crate) struct Signals(Arc<Mutex<Group>>);

impl Signals {
    pub(crate) fn terminate(&self) {
        self.send(Signal::SIGTERM);
    }

    pub(crate) fn kill(&self) {
        self.send(Signal::SIGKILL);
    }

    pub(crate) fn pause(&self) {
        self.send(Signal::SIGSTOP);
    }

    pub(crate) fn wake(&self) {
        self.send(Signal::SIGCONT);
    }

    /// The most resident bytes seen so far in the child and its descendants together.
    pub(crate) fn peak_memory(&self) -> Option<u64> {
        let mut group = self.group();
        group.peak_memory = group.peak_memory.max(group.leader.and_then(memory::of_family));
        group.peak_memory
    }

    fn group(&self) -> MutexGuard<'_, Group> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, signal: Signal) {
        if let Some(leader) = self.group().leader {
            // This fails only if the group is empty already.
            let _ = killpg(leader, signal);
        }
    }

    fn disband(&self) {
        self.kill();
        let mut group = self.group();
        group.leader = None;
        group.chore = None;
    }
}
