//! Ctrl-C and SIGTERM. They end the program at once, except while something would be lost.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static ENDS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let ends_at_once = Arc::new(AtomicBool::new(true));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, ends_at_once.clone())
            .and_then(|_| flag::register_usize(signal, RECEIVED.clone(), signal as usize))
            .expect("both signals can be handled");
    }
    ends_at_once
});

/// Runs `work`, during which a signal is only noted. A second one changes nothing, since
/// `timeout` and job schedulers send each twice.
pub fn deferred<T>(work: impl FnOnce() -> T) -> T {
    ENDS_AT_ONCE.store(false, SeqCst);
    let outcome = work();
    ENDS_AT_ONCE.store(true, SeqCst);
    outcome
}

/// The number of the signal that has been noted, if one has.
pub fn received() -> Option<u8> {
    Some(RECEIVED.load(SeqCst) as u8).filter(|&signal| signal > 0)
}
