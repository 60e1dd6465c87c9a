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

/// Set for a sweep's runs.
pub const STOP_WITH_PARENT: &str = "BLOCKS_STOP_WITH_PARENT";

/// Call it first.
pub fn prepare() {
    // A write past a limit on file size then fails, with a message, as on a full disk.
    #[cfg(unix)]
    let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    #[cfg(target_os = "linux")]
    if std::env::var_os(STOP_WITH_PARENT).is_some() {
        let _ =
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM));
    }
}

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
