//! The machine's memory, and running out of it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};

use crate::pool::Allocation;

fn layout(bytes: usize) -> Layout {
    const CACHE_LINE: usize = 64;
    Layout::from_size_align(bytes, CACHE_LINE).expect("the device caps sizes")
}

/// Zeroed, which makes every later read defined. `None` if there is no room.
pub(super) fn allocate(bytes: usize) -> Option<usize> {
    const WORTH_ASKING: usize = 1 << 20;
    /// Left for all that is not a tensor.
    const SPARE: u64 = 64 << 20;
    if bytes >= WORTH_ASKING && available().is_some_and(|free| free < bytes as u64 + SPARE) {
        return None;
    }
    // SAFETY: the pool never asks for zero bytes.
    let address = unsafe { System.alloc_zeroed(layout(bytes)) };
    (!address.is_null()).then_some(address as usize)
}

/// # Safety
/// `allocation` came from [`allocate`], and is no longer used.
pub(super) unsafe fn free(allocation: Allocation) {
    // SAFETY: as the caller promises.
    unsafe { System.dealloc(allocation.address as *mut u8, layout(allocation.bytes)) }
}

/// Linux grants memory that it does not have, and later kills the process without a word.
#[cfg(target_os = "linux")]
fn available() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    let machine =
        (system.total_memory() > 0).then(|| system.available_memory() + system.free_swap())?;
    // A container's own figure for free memory counts cached files as used.
    let container = |limits: sysinfo::CGroupLimits| {
        limits.total_memory.saturating_sub(limits.rss) + limits.free_swap
    };
    Some(
        system
            .cgroup_limits()
            .map_or(machine, container)
            .min(machine),
    )
}

#[cfg(not(target_os = "linux"))]
fn available() -> Option<u64> {
    None
}

/// The system's allocator, which ends the program with this message where Rust would abort it.
pub struct ExitWhenFull(pub &'static str);

impl ExitWhenFull {
    fn checked(&self, address: *mut u8) -> *mut u8 {
        if address.is_null() {
            let _ = io::stderr().write_all(self.0.as_bytes());
            std::process::exit(1);
        }
        address
    }
}

// SAFETY: every call goes to the system's allocator unchanged, and none unwinds.
unsafe impl GlobalAlloc for ExitWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.checked(unsafe { System.realloc(address, layout, size) })
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        unsafe { System.dealloc(address, layout) }
    }
}
