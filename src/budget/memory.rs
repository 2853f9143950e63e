//! Counting memory before it is used.

use std::time::Duration;

use bytes::Bytes;

use super::{Account, Budget, Payer, Share, Shortage};
use crate::model::error::{Code, Error, Result};

const FREE_BYTES: usize = 32 << 10;

pub fn charge(bytes: usize) -> Result<()> {
    let Some(account) = Account::current() else { return Ok(()) };
    let state = &mut *account.state();
    state.unbooked += bytes;
    if state.unbooked <= FREE_BYTES {
        return Ok(());
    }
    account.budget().grow(&mut state.memory, std::mem::take(&mut state.unbooked), state.is_refusable)
}

/// For an answer of this size, which is usually paid for by what was read for it. One to a write is never refused.
pub fn charge_up_to(bytes: usize) -> Result<()> {
    let Some(account) = Account::current().filter(Account::is_refusable) else { return Ok(()) };
    let charged = account.state().memory.amount();
    charge(bytes.saturating_sub(charged))
}

/// The request has dropped all that it was charged for.
pub fn release_charges() {
    if let Some(account) = Account::current() {
        let state = &mut *account.state();
        state.unbooked = 0;
        state.memory.shrink_to(state.kept);
    }
}

pub fn reserve(bytes: usize) -> Result<Reservation> {
    let mut reservation = Reservation::default();
    reservation.grow_to(bytes).and(Ok(reservation))
}

pub fn hold(mut bytes: Vec<u8>) -> Bytes {
    struct Held {
        bytes: Vec<u8>,
        _reservation: Reservation,
        _overdraft: Option<Share>,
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
    let overdraft = Account::current().and_then(|account| account.state().overdraft.take());
    Bytes::from_owner(Held {
        _reservation: Reservation::regardless(bytes.len()),
        _overdraft: overdraft,
        bytes,
    })
}

/// How much more the payer may take. Fails while it holds more than its share, as by answers that are slow to be read.
pub fn room() -> Result<usize> {
    let Some(account) = Account::current() else { return Ok(usize::MAX) };
    let budget = account.budget();
    budget.memory.room(account.payer()).ok_or_else(|| budget.refusal(Shortage::OwnShare))
}

/// Charges for all that `work` will read, so that nothing refuses it halfway. Without room it is charged all the same,
/// which keeps the payer from asking for more, but `work` waits for an overdraft, as long as it has `patience`.
pub async fn prepay<T>(bytes: usize, patience: Duration, work: impl Future<Output = T>) -> T {
    if let Some(account) = Account::current().filter(|_| bytes > FREE_BYTES)
        && account.state().memory.try_grow(bytes).is_err()
    {
        account.state().memory.grow_regardless(bytes);
        let overdraft = account.budget().overdrafts.take_one(account.payer());
        let overdraft = tokio::time::timeout(patience, overdraft).await.ok();
        account.state().overdraft = overdraft;
    }
    Payer::current().run(work).await
}

/// Counts as used until it is dropped.
#[derive(Default)]
pub struct Reservation(Option<Share>);

impl Reservation {
    /// For a wait or a stream. However little it takes, it counts, as there can be thousands of them for a long time.
    pub fn for_wait(bytes: usize) -> Result<Self> {
        Account::current().map_or(Ok(Self(None)), |account| account.budget().take(account.payer(), bytes))
    }

    /// For memory that cannot be refused. It leaves less for the payer's other requests.
    pub fn regardless(bytes: usize) -> Self {
        Self(
            Account::current().map(|account| account.budget().memory.take_regardless(account.payer(), bytes)),
        )
    }

    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let reserved = self.0.as_ref().map_or(0, Share::amount);
        if bytes <= reserved.max(FREE_BYTES) {
            return Ok(());
        }
        let Some(account) = Account::current() else { return Ok(()) };
        let share = self.0.get_or_insert_with(|| account.budget().memory.empty_share(account.payer()));
        account.budget().grow(share, bytes - reserved, account.is_refusable())
    }
}

impl Budget {
    pub fn largest_reservation(&self) -> usize {
        self.memory.largest_share()
    }

    /// For background work, which has no account.
    pub fn reserve_for(&self, payer: Payer, bytes: usize) -> Result<Reservation> {
        if bytes <= FREE_BYTES { Ok(Reservation(None)) } else { self.take(payer, bytes) }
    }

    fn take(&self, payer: Payer, bytes: usize) -> Result<Reservation> {
        let share = self.memory.try_take(payer, bytes).map_err(|shortage| self.refusal(shortage))?;
        Ok(Reservation(Some(share)))
    }

    fn grow(&self, share: &mut Share, bytes: usize, is_refusable: bool) -> Result<()> {
        match share.try_grow(bytes) {
            Ok(()) => Ok(()),
            Err(shortage) if is_refusable => Err(self.refusal(shortage)),
            Err(_) if self.memory.in_use() + bytes > self.memory.capacity() => {
                Err(self.refusal(Shortage::HeldByOthers))
            }
            Err(_) => {
                share.grow_regardless(bytes);
                Ok(())
            }
        }
    }

    pub(super) fn refusal(&self, shortage: Shortage) -> Error {
        match shortage {
            Shortage::TooMuch => {
                let most = self.memory.largest_share();
                let message = format!(
                    "This would take more than the {most} bytes of memory that one workspace may use \
                    (JOBDOCK_MEMORY_BYTES). Send or ask for less at once."
                );
                Error::new(Code::TooLarge, message)
            }
            Shortage::OwnShare => Error::workspace_busy("a server's memory (JOBDOCK_MEMORY_BYTES)"),
            Shortage::HeldByOthers => Error::new(
                Code::Unavailable,
                "The server has no memory to spare (JOBDOCK_MEMORY_BYTES). Try again shortly.",
            ),
        }
    }
}
