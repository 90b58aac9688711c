//! Stopping at once, and tidily. PID 1 gets no signal that it has no handler for.

use anyhow::Context;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::exit::{Exit, Fatal, OrExit};

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn new() -> Result<Self, Fatal> {
        let listen = |kind| signal(kind).context("cannot handle signals").or_exit(Exit::Failure);
        Ok(Self { terminate: listen(SignalKind::terminate())?, interrupt: listen(SignalKind::interrupt())? })
    }

    /// The work's result, or the exit code for the signal that ended it.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Exit> {
        let work = async {
            let result = work.await;
            // A signal that came during the last step must not be lost in an exec.
            tokio::task::yield_now().await;
            result
        };
        tokio::select! {
            biased;
            _ = self.terminate.recv() => Err(Exit::Terminated),
            _ = self.interrupt.recv() => Err(Exit::Interrupted),
            result = work => Ok(result),
        }
    }
}
