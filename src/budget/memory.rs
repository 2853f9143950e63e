//! Counting memory before it is used. Outside a request, the functions here count nothing.

use bytes::Bytes;

use super::{Account, Budget, Party, Share, Shortage};
use crate::model::error::{Code, Error, Result};

/// Each request may use this much uncounted, so that a small one is never refused for memory.
const FREE_BYTES: usize = 32 << 10;

/// Counts as used until it is dropped.
#[derive(Default)]
pub struct Reservation(Option<Share>);

pub(super) fn refusal(budget: &Budget, shortage: Shortage) -> Error {
    match shortage {
        Shortage::TooMuch => {
            let most = budget.memory.largest_share();
            let message = format!(
                "This would take more than the {most} bytes of memory that one workspace may use \
                (JOBDOCK_MEMORY_BYTES). Send or ask for less at once."
            );
            Error::new(Code::TooLarge, message)
        }
        Shortage::OwnShare => Error::workspace_busy("a server's memory (JOBDOCK_MEMORY_BYTES)"),
        Shortage::Stock => Error::new(
            Code::Unavailable,
            "The server has no memory to spare (JOBDOCK_MEMORY_BYTES). Try again shortly.",
        ),
    }
}

/// Once a request has changed something, it may go past its share for as long as the budget lasts.
fn grow(budget: &Budget, share: &mut Share, bytes: usize, has_changed: bool) -> Result<()> {
    match share.try_grow(bytes) {
        Ok(()) => Ok(()),
        Err(shortage) if !has_changed => Err(refusal(budget, shortage)),
        Err(_) if budget.memory.in_use() + bytes > budget.memory.capacity() => {
            Err(refusal(budget, Shortage::Stock))
        }
        Err(_) => {
            share.grow_regardless(bytes);
            Ok(())
        }
    }
}

/// Counts memory that the request uses until it ends, or begins to wait.
pub fn charge(bytes: usize) -> Result<()> {
    let Some(account) = Account::current() else { return Ok(()) };
    let state = &mut *account.state();
    state.unbooked += bytes;
    if state.unbooked <= FREE_BYTES {
        return Ok(());
    }
    grow(account.budget(), &mut state.memory, std::mem::take(&mut state.unbooked), state.has_changed)
}

/// The request has dropped all that it was charged for.
pub fn forget_charges() {
    if let Some(account) = Account::current() {
        let mut state = account.state();
        state.unbooked = 0;
        let kept = state.kept;
        state.memory.shrink_to(kept);
    }
}

/// What the request has been charged so far counts until it ends, even if it waits.
pub fn keep_charges() {
    if let Some(account) = Account::current() {
        let mut state = account.state();
        state.kept = state.memory.amount();
    }
}

/// For memory that has a lifetime of its own.
pub fn reserve(bytes: usize) -> Result<Reservation> {
    let mut reservation = Reservation::default();
    reservation.grow_to(bytes).and(Ok(reservation))
}

/// For a wait or a stream. However little it takes, it counts, as there can be thousands of them for a long time.
pub fn reserve_for_long(bytes: usize) -> Result<Reservation> {
    let Some(account) = Account::current() else { return Ok(Reservation::default()) };
    let share = account.budget().memory.try_take(account.party(), bytes);
    Ok(Reservation(Some(share.map_err(|shortage| refusal(account.budget(), shortage))?)))
}

/// For work that can be cut to fit. It gets half the room at most, so that there is some for the next.
pub fn reserve_up_to(wanted: usize) -> (usize, Reservation) {
    let room = Account::current().map(|account| account.budget().memory.room(account.party()));
    let granted = room.map_or(wanted, |room| wanted.min(room / 2));
    (granted, Reservation::regardless(granted))
}

/// Fails while the party holds more than its share, as by answers that its clients are slow to read.
pub fn check_room() -> Result<()> {
    match Account::current() {
        Some(account) if account.budget().memory.is_overdrawn(account.party()) => {
            Err(refusal(account.budget(), Shortage::OwnShare))
        }
        _ => Ok(()),
    }
}

/// For what the request must go on to read, whatever it takes.
pub fn charge_regardless(bytes: usize) {
    if let Some(account) = Account::current().filter(|_| bytes > FREE_BYTES) {
        account.state().memory.grow_regardless(bytes);
    }
}

/// Counts an answer's bytes until the last client that gets them has been sent them.
pub fn hold(mut bytes: Vec<u8>) -> Bytes {
    struct Held {
        bytes: Vec<u8>,
        _reservation: Reservation,
    }

    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    if bytes.len() <= FREE_BYTES {
        return bytes.into();
    }
    bytes.shrink_to_fit();
    Bytes::from_owner(Held { _reservation: Reservation::regardless(bytes.len()), bytes })
}

impl Reservation {
    /// For memory that is in use already. It leaves less for other requests of the party.
    fn regardless(bytes: usize) -> Self {
        Self(Account::current().map(|account| {
            let mut share = account.budget().memory.empty_share(account.party());
            share.grow_regardless(bytes);
            share
        }))
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let reserved = self.0.as_ref().map_or(0, Share::amount);
        if bytes <= reserved.max(FREE_BYTES) {
            return Ok(());
        }
        let Some(account) = Account::current() else { return Ok(()) };
        let share = self.0.get_or_insert_with(|| account.budget().memory.empty_share(account.party()));
        grow(account.budget(), share, bytes - reserved, account.has_changed())
    }
}

impl Budget {
    pub fn largest_reservation(&self) -> usize {
        self.memory.largest_share()
    }

    /// For background work, which has no account.
    pub fn reserve_for(&self, party: Party, bytes: usize) -> Result<Reservation> {
        if bytes <= FREE_BYTES {
            return Ok(Reservation::default());
        }
        let share = self.memory.try_take(party, bytes).map_err(|shortage| refusal(self, shortage))?;
        Ok(Reservation(Some(share)))
    }
}
