//! Giving freed memory back to the system.
//!
//! Left alone, glibc takes ever larger blocks, up to 32 MiB, from heaps that threads do not share, and keeps them once
//! they are freed. A server would then hold several times what its budget counts.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn return_freed_memory() {
    use std::{thread, time::Duration};

    use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, c_int, malloc_trim, mallopt};

    /// A block of this size gets pages of its own, which go back as soon as it is freed.
    const LARGE_BLOCK: c_int = 1 << 20;
    /// Between two searches for the free pages among smaller blocks.
    const PAUSE: Duration = Duration::from_secs(5);

    // SAFETY: These take no pointers, and lock the heaps that they change.
    unsafe {
        mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
        mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
    }
    thread::spawn(|| {
        loop {
            // SAFETY: As above.
            unsafe { malloc_trim(0) };
            thread::sleep(PAUSE);
        }
    });
}

/// Other allocators have no such settings.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn return_freed_memory() {}
