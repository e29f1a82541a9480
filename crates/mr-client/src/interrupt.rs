//! What cuts a job's client short: Ctrl-C, or a switch in the program.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use signal_hook::consts::SIGINT;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Kills a client's jobs from another thread, and keeps it from submitting more. Clones are the same switch.
#[derive(Clone, Debug, Default)]
pub struct KillSwitch(pub(crate) CancellationToken);

impl KillSwitch {
    /// Returns at once. Each job's own call returns when the job has ended.
    pub fn pull(&self) {
        self.0.cancel();
    }
}

/// How many listen, and the flag that has the signal end the process when none does. Tokio never removes its
/// handler, so without that a program would be deaf to Ctrl-C after its first job.
static LISTENERS: Mutex<Option<(usize, Arc<AtomicBool>)>> = Mutex::new(None);

pub struct Interrupt(Signal);

impl Interrupt {
    pub fn listen() -> io::Result<Self> {
        let signal = signal(SignalKind::interrupt())?;
        let mut listeners = LISTENERS.lock();
        let (count, is_fatal) = match &mut *listeners {
            Some(known) => known,
            unknown => {
                let is_fatal = Arc::<AtomicBool>::default();
                signal_hook::flag::register_conditional_default(SIGINT, is_fatal.clone())?;
                unknown.insert((0, is_fatal))
            }
        };
        *count += 1;
        is_fatal.store(false, Ordering::SeqCst);
        Ok(Self(signal))
    }

    /// After that, a second Ctrl-C ends the process.
    pub async fn heard(mut self) {
        self.0.recv().await;
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        if let Some((count, is_fatal)) = &mut *LISTENERS.lock() {
            *count -= 1;
            is_fatal.store(*count == 0, Ordering::SeqCst);
        }
    }
}
