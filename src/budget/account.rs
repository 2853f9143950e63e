//! Who pays for what the present task does.

use std::{future::poll_fn, pin::pin, sync::Arc, task::ready};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::task::{block_in_place, yield_now};

use super::{Budget, Party, Share, Shortage, memory::refusal};
use crate::model::error::{Error, Result};

/// A request that holds this much memory has enough to do that it would hold up the others on its thread.
const HEAVY_BYTES: usize = 4 << 20;

#[derive(Clone)]
enum Payer {
    Request(Account),
    /// Work in the background. It takes its turn at connections, but its memory is not counted.
    Background(Party),
}

tokio::task_local! {
    static PAYER: Payer;
}

/// What one request holds.
#[derive(Clone)]
pub struct Account(Arc<Holdings>);

struct Holdings {
    budget: Arc<Budget>,
    state: Mutex<State>,
}

pub(super) struct State {
    /// For what the request has parsed and read. It also names the party.
    pub memory: Share,
    /// Charges that are still too small to be worth booking.
    pub unbooked: usize,
    /// The part of `memory` that a wait does not free.
    pub kept: usize,
    /// The request may have changed something, so an answer of "try again" could make its caller do that twice.
    pub has_changed: bool,
    place: Option<Share>,
    /// While above zero, other requests may be waiting for what this one loads.
    loads_for_everyone: usize,
}

impl Account {
    pub fn open(budget: &Arc<Budget>) -> Self {
        let memory = budget.memory.empty_share(Party::Server);
        let state =
            State { memory, unbooked: 0, kept: 0, has_changed: false, place: None, loads_for_everyone: 0 };
        Self(Arc::new(Holdings { budget: budget.clone(), state: Mutex::new(state) }))
    }

    /// `None` outside a request.
    pub fn current() -> Option<Self> {
        let account = PAYER.try_with(|payer| match payer {
            Payer::Request(account) => Some(account.clone()),
            Payer::Background(_) => None,
        });
        account.ok().flatten()
    }

    pub(super) fn budget(&self) -> &Budget {
        &self.0.budget
    }

    pub(super) fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.0.state.lock()
    }

    pub fn party(&self) -> Party {
        self.state().memory.party()
    }

    /// Runs `work` under this account. While the request is heavy, each of its steps waits for a turn at a core, and
    /// hands its thread's other requests to another thread.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(PAYER.scope(Payer::Request(self.clone()), work));
        let mut awaited_turn = None;
        poll_fn(|context| {
            if !self.is_heavy() {
                awaited_turn = None;
                return work.as_mut().poll(context);
            }
            let turn =
                awaited_turn.get_or_insert_with(|| Box::pin(self.budget().cores.take_one(self.party())));
            let _turn = ready!(turn.poll_unpin(context));
            awaited_turn = None;
            block_in_place(|| work.as_mut().poll(context))
        })
        .await
    }

    /// The same for one step of a body that is streamed.
    pub fn run_step<T>(&self, step: impl FnOnce() -> T) -> T {
        PAYER.sync_scope(Payer::Request(self.clone()), step)
    }

    /// What follows is the answer's body, which does not count as an open request.
    pub fn begin_answer(&self) {
        self.state().place = None;
    }

    fn is_heavy(&self) -> bool {
        let state = self.state();
        state.memory.amount() >= HEAVY_BYTES && state.loads_for_everyone == 0
    }

    pub fn has_changed(&self) -> bool {
        self.state().has_changed
    }
}

pub fn party() -> Party {
    let party = PAYER.try_with(|payer| match payer {
        Payer::Request(account) => account.party(),
        Payer::Background(party) => *party,
    });
    party.unwrap_or(Party::Server)
}

/// Moves the present request into the party's shares. It stays with the first workspace that it is found to concern.
pub fn assign(party: Party) -> Result<()> {
    let Some(account) = Account::current() else { return Ok(()) };
    let (budget, mut state) = (account.budget(), account.state());
    if matches!(state.memory.party(), Party::Workspace(_)) || state.memory.party() == party {
        return Ok(());
    }
    state.place = None;
    state.place = Some(budget.open_requests.try_take(party, 1).map_err(too_many_requests)?);
    let bytes = state.memory.amount();
    state.memory = budget.memory.empty_share(party);
    if bytes > 0 {
        state.memory.try_grow(bytes).map_err(|shortage| refusal(budget, shortage))?;
    }
    Ok(())
}

fn too_many_requests(shortage: Shortage) -> Error {
    match shortage {
        Shortage::OwnShare => {
            Error::workspace_busy("the requests that a server has open (JOBDOCK_MAX_REQUESTS)")
        }
        Shortage::TooMuch | Shortage::Stock => Error::overloaded(),
    }
}

/// Call it before a statement that writes.
pub fn note_change() {
    if let Some(account) = Account::current() {
        account.state().has_changed = true;
    }
}

/// Runs background work out of a party's share of the connections.
pub async fn as_party<T>(party: Party, work: impl Future<Output = T>) -> T {
    PAYER.scope(Payer::Background(party), work).await
}

/// Runs a load that other workspaces' requests may wait for, so that it does not queue behind this one's.
pub async fn for_everyone<T>(load: impl Future<Output = T>) -> T {
    struct Loading(Account);

    impl Drop for Loading {
        fn drop(&mut self) {
            self.0.state().loads_for_everyone -= 1;
        }
    }

    let loading = Account::current().map(|account| {
        account.state().loads_for_everyone += 1;
        Loading(account)
    });
    let loaded = as_party(Party::Server, load).await;
    drop(loading);
    step_aside_if_heavy().await;
    loaded
}

/// Ends the present step of a request that has just become heavy, so that the rest runs as [`Account::run`] says.
pub async fn step_aside_if_heavy() {
    if Account::current().is_some_and(|account| account.is_heavy()) {
        yield_now().await;
    }
}
