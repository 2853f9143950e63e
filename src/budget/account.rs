//! What one request holds.

use std::{future::poll_fn, pin::pin, sync::Arc, task::ready};

use futures_util::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::task::{block_in_place, yield_now};

use super::{
    Budget, Payer, Share, Shortage,
    payer::{WORK, Work},
};
use crate::model::error::{Error, Result};

/// A request that holds this much memory has enough to do that it would hold up the others on its thread.
const HEAVY_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Account(Arc<Holdings>);

struct Holdings {
    budget: Arc<Budget>,
    state: Mutex<State>,
}

pub(super) struct State {
    /// For what the request has parsed and read. It also names the payer.
    pub memory: Share,
    /// Charges that are still too small to be worth booking.
    pub unbooked: usize,
    /// The part of `memory` that a wait does not free.
    pub kept: usize,
    pub is_refusable: bool,
    /// The right to go past the budget, which passes to the answer.
    pub overdraft: Option<Share>,
    open_request: Option<Share>,
    /// While above zero, other requests may be waiting for what this one loads.
    shared_loads: usize,
}

impl Account {
    pub fn open(budget: &Arc<Budget>) -> Self {
        let memory = budget.memory.empty_share(Payer::Server);
        let state = State {
            memory,
            unbooked: 0,
            kept: 0,
            is_refusable: true,
            overdraft: None,
            open_request: None,
            shared_loads: 0,
        };
        Self(Arc::new(Holdings { budget: budget.clone(), state: Mutex::new(state) }))
    }

    /// `None` outside a request.
    pub fn current() -> Option<Self> {
        let account = WORK.try_with(|work| match work {
            Work::Request(account) => Some(account.clone()),
            Work::Background(_) => None,
        });
        account.ok().flatten()
    }

    pub(super) fn budget(&self) -> &Budget {
        &self.0.budget
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    pub(super) fn payer(&self) -> Payer {
        self.state().memory.payer()
    }

    /// Moves the present request into the payer's shares. It stays with the first workspace that it concerns.
    pub fn assign_to(payer: Payer) -> Result<()> {
        let Some(account) = Self::current() else { return Ok(()) };
        let (budget, mut state) = (account.budget(), account.state());
        if matches!(state.memory.payer(), Payer::Workspace(_)) || state.memory.payer() == payer {
            return Ok(());
        }
        state.open_request = None;
        state.open_request = Some(budget.open_requests.try_take(payer, 1).map_err(too_many_requests)?);
        let bytes = state.memory.amount();
        state.memory = budget.memory.empty_share(payer);
        if bytes > 0 {
            state.memory.try_grow(bytes).map_err(|shortage| budget.refusal(shortage))?;
        }
        Ok(())
    }

    /// Runs `work` under this account. While the request is heavy, each of its steps waits for a core, and hands its
    /// thread's other requests to another thread.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(WORK.scope(Work::Request(self.clone()), work));
        let mut awaited_core = None;
        poll_fn(|context| {
            if !self.is_heavy() {
                awaited_core = None;
                return work.as_mut().poll(context);
            }
            let core =
                awaited_core.get_or_insert_with(|| Box::pin(self.budget().cores.take_one(self.payer())));
            let _core = ready!(core.poll_unpin(context));
            awaited_core = None;
            block_in_place(|| work.as_mut().poll(context))
        })
        .await
    }

    /// The same for one step of a body that is streamed.
    pub fn run_step<T>(&self, step: impl FnOnce() -> T) -> T {
        WORK.sync_scope(Work::Request(self.clone()), step)
    }

    /// Runs a load that other workspaces' requests may wait for, so that it does not queue behind this one's.
    pub async fn run_shared_load<T>(load: impl Future<Output = T>) -> T {
        struct Loading(Account);

        impl Drop for Loading {
            fn drop(&mut self) {
                self.0.state().shared_loads -= 1;
            }
        }

        let loading = Self::current().inspect(|account| account.state().shared_loads += 1).map(Loading);
        let loaded = Payer::Server.run(load).await;
        drop(loading);
        Self::yield_if_heavy().await;
        loaded
    }

    /// Ends the present step of a request that has just become heavy, so that the rest runs as [`Self::run`] says.
    pub async fn yield_if_heavy() {
        if Self::current().is_some_and(|account| account.is_heavy()) {
            yield_now().await;
        }
    }

    fn is_heavy(&self) -> bool {
        let state = self.state();
        state.memory.amount() >= HEAVY_BYTES && state.shared_loads == 0
    }

    /// What follows is the answer's body, which does not count as an open request.
    pub fn begin_answer(&self) {
        self.state().open_request = None;
    }

    /// What the request has been charged so far counts until it ends, even if it waits.
    pub fn keep_charges(&self) {
        let mut state = self.state();
        state.kept = state.memory.amount();
    }

    /// From here on, an answer of "try again" could make the present request's caller do something twice.
    pub fn stop_refusing() {
        Self::current().inspect(|account| account.state().is_refusable = false);
    }

    pub fn is_refusable(&self) -> bool {
        self.state().is_refusable
    }
}

fn too_many_requests(shortage: Shortage) -> Error {
    match shortage {
        Shortage::OwnShare => {
            Error::workspace_busy("the requests that a server has open (JOBDOCK_MAX_REQUESTS)")
        }
        Shortage::TooMuch | Shortage::HeldByOthers => Error::overloaded(),
    }
}
