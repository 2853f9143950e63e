//! How one server divides what it has among workspaces, so that none can take all of anything.
//!
//! | to count memory | call | it counts until |
//! |---|---|---|
//! | that a request parses, reads or copies | [`charge`] | the request ends, or calls [`release_charges`] |
//! | that has a lifetime of its own | [`reserve`] | the [`Reservation`] is dropped |
//! | of an answer | [`hold`] | the last client has been sent it |
//!
//! The rules:
//!
//! 1. Each request runs under an [`Account`], which is local to its task and names its [`Payer`]. A task that you spawn
//!    has none, and nothing is counted there.
//! 2. Count memory before you use it. Bodies, the pool's rows and JSON answers are counted for you.
//! 3. Up to 32 KiB are free, so that a small request is never refused. Waits and streams always count.
//! 4. A wait releases the request's charges, so drop what you have read before you wait.
//! 5. A 429 promises that nothing was done. So once the database has [taken a write](Account::stop_refusing), the
//!    request may go past its payer's share, and gets a 503 if the whole budget runs out.
//! 6. What cannot be refused afterwards, such as a claim's jobs, is sized by [`room`] and counted by [`prepay`].
//!    If it turns out not to fit, it waits its turn, as only a few answers at once may go past the budget.
//! 7. A request that has been charged 4 MiB is heavy. It leaves the request threads, and shares the cores.

mod account;
mod allocator;
mod fair_queue;
mod memory;
mod payer;
mod shares;
mod weight;

use std::sync::Arc;

pub use self::{
    account::Account,
    allocator::return_freed_memory,
    fair_queue::FairQueue,
    memory::{Reservation, charge, charge_up_to, hold, prepay, release_charges, reserve, room},
    payer::Payer,
    shares::{Share, Shares, Shortage},
    weight::{request_weight, tree_weight},
};
use crate::model::limits::Limits;

/// One workspace may have two of them.
const OVERDRAFTS: usize = 3;

pub struct Budget {
    /// In bytes.
    memory: Arc<Shares>,
    open_requests: Arc<Shares>,
    /// For heavy requests.
    cores: Arc<Shares>,
    /// For answers that cannot be refused and do not fit.
    overdrafts: Arc<Shares>,
}

impl Budget {
    pub fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            memory: Shares::new(limits.memory_bytes()),
            open_requests: Shares::new(limits.max_requests),
            cores: Shares::of_cores(),
            overdrafts: Shares::new(OVERDRAFTS),
        })
    }

    pub fn memory_in_use(&self) -> usize {
        self.memory.in_use()
    }
}
