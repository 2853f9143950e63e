//! How one server divides what it has among workspaces, so that none can take all of anything.
//!
//! Each request runs under an [`Account`], which names its [`Party`] and holds its memory. The account is local to the
//! task, so that the code which allocates or takes a connection can find it, and nothing in between has to pass it on.

mod account;
mod memory;
mod shares;
mod weight;

use std::{sync::Arc, thread::available_parallelism};

pub use self::{
    account::{Account, as_party, assign, for_everyone, note_change, party, step_aside_if_heavy},
    memory::{
        Reservation, charge, charge_regardless, check_room, forget_charges, hold, keep_charges, reserve,
        reserve_for_long, reserve_up_to,
    },
    shares::{Party, Share, Shares, Shortage},
    weight::{request_weight, tree_weight},
};
use crate::model::limits::Limits;

/// At least two, so that they can be shared.
pub fn cores() -> usize {
    available_parallelism().map_or(2, |cores| cores.get().max(2))
}

pub struct Budget {
    /// In bytes.
    memory: Arc<Shares>,
    open_requests: Arc<Shares>,
    /// Turns at the work of heavy requests.
    cores: Arc<Shares>,
}

impl Budget {
    pub fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            memory: Shares::new(limits.memory_bytes()),
            open_requests: Shares::new(limits.max_requests),
            cores: Shares::new(cores()),
        })
    }

    pub fn memory_in_use(&self) -> usize {
        self.memory.in_use()
    }
}
