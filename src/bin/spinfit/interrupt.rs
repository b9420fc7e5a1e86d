//! Ctrl-C and SIGTERM.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Signals this close together count as one: `timeout` signals its child, and then their group.
const ECHO: Duration = Duration::from_millis(100);

/// Whether a signal has asked the work to stop.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// From now on, a first signal is only noted. A second one ends the process at once.
    pub fn catch() -> io::Result<Self> {
        let [asked, next_is_fatal] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        for signal in [SIGINT, SIGTERM] {
            flag::register(signal, asked.clone())?;
            flag::register_conditional_default(signal, next_is_fatal.clone())?;
        }
        let interrupt = Self(asked.clone());
        thread::Builder::new().spawn(move || {
            while !asked.load(SeqCst) {
                thread::sleep(ECHO);
            }
            thread::sleep(ECHO);
            next_is_fatal.store(true, SeqCst);
        })?;
        Ok(interrupt)
    }

    pub fn flow(&self) -> ControlFlow<()> {
        if self.0.load(SeqCst) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
