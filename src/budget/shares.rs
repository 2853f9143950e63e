//! A stock of something, such as connections or bytes, of which nobody can take all.
//!
//! A payer may hold two thirds of what the others have left. Of 12 connections, one busy workspace gets 8. Two get
//! 10 between them, and there is still one for a third.

use std::{sync::Arc, thread::available_parallelism};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{FairQueue, Payer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortage {
    /// It is more than one payer can ever hold.
    TooMuch,
    /// The payer holds so much already.
    OwnShare,
    HeldByOthers,
}

pub struct Shares {
    capacity: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    in_use: usize,
    held: HashMap<Payer, usize>,
    /// Those who wait for one unit.
    waiting: FairQueue<oneshot::Sender<Share>>,
}

/// Goes back to the stock when it is dropped.
pub struct Share {
    shares: Arc<Shares>,
    payer: Payer,
    amount: usize,
}

/// The last unit cannot be divided, and goes to a payer that has none.
fn most_of(available: usize) -> usize {
    (available - available.div_ceil(3)).max(available.min(1))
}

impl Ledger {
    fn held_by(&self, payer: Payer) -> usize {
        self.held.get(&payer).copied().unwrap_or(0)
    }

    fn limit_of(&self, capacity: usize, payer: Payer) -> usize {
        most_of(capacity.saturating_sub(self.in_use - self.held_by(payer)))
    }

    fn room(&self, capacity: usize, payer: Payer) -> usize {
        self.limit_of(capacity, payer).saturating_sub(self.held_by(payer))
    }

    fn add(&mut self, payer: Payer, amount: usize) {
        if amount > 0 {
            self.in_use += amount;
            *self.held.entry(payer).or_default() += amount;
        }
    }

    fn subtract(&mut self, payer: Payer, amount: usize) {
        self.in_use -= amount;
        match self.held_by(payer) - amount {
            0 => self.held.remove(&payer),
            left => self.held.insert(payer, left),
        };
    }

    /// Books one unit for the next waiter that may have it.
    fn serve_next(&mut self, capacity: usize) -> Option<(Payer, oneshot::Sender<Share>)> {
        loop {
            let place = self.waiting.payers().position(|payer| self.room(capacity, payer) > 0)?;
            let (payer, waiter) = self.waiting.pop_at(place)?;
            if !waiter.is_closed() {
                self.add(payer, 1);
                return Some((payer, waiter));
            }
        }
    }
}

impl Shares {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, ledger: Mutex::default() })
    }

    /// At least two, so that they can be shared.
    pub fn of_cores() -> Arc<Self> {
        Self::new(available_parallelism().map_or(2, |cores| cores.get().max(2)))
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// What a payer may hold when it is alone.
    pub fn largest_share(&self) -> usize {
        most_of(self.capacity)
    }

    pub fn in_use(&self) -> usize {
        self.ledger.lock().in_use
    }

    /// How much more the payer may take. `None` if it holds more than its share.
    pub fn room(&self, payer: Payer) -> Option<usize> {
        let ledger = self.ledger.lock();
        ledger.limit_of(self.capacity, payer).checked_sub(ledger.held_by(payer))
    }

    /// Those that hold something, and may take no more.
    pub fn payers_at_their_limit(&self) -> Vec<Payer> {
        let ledger = self.ledger.lock();
        ledger.held.keys().copied().filter(|payer| ledger.room(self.capacity, *payer) == 0).collect()
    }

    /// Why the payer could not take more.
    pub fn shortage(&self, payer: Payer) -> Shortage {
        let ledger = self.ledger.lock();
        let (own, free) = (ledger.held_by(payer), self.capacity.saturating_sub(ledger.in_use));
        let is_above_average = own * ledger.held.len() >= ledger.in_use.max(1);
        if is_above_average || own > free { Shortage::OwnShare } else { Shortage::HeldByOthers }
    }

    /// A share of nothing, which can grow.
    pub fn empty_share(self: &Arc<Self>, payer: Payer) -> Share {
        Share { shares: self.clone(), payer, amount: 0 }
    }

    pub fn try_take(self: &Arc<Self>, payer: Payer, amount: usize) -> Result<Share, Shortage> {
        let mut share = self.empty_share(payer);
        share.try_grow(amount).and(Ok(share))
    }

    pub fn take_regardless(self: &Arc<Self>, payer: Payer, amount: usize) -> Share {
        self.ledger.lock().add(payer, amount);
        Share { shares: self.clone(), payer, amount }
    }

    /// Waits for one unit. Payers that wait are served in turn.
    pub async fn take_one(self: &Arc<Self>, payer: Payer) -> Share {
        let served = {
            let mut ledger = self.ledger.lock();
            if ledger.room(self.capacity, payer) > 0 {
                ledger.add(payer, 1);
                return Share { shares: self.clone(), payer, amount: 1 };
            }
            let (waiter, served) = oneshot::channel();
            ledger.waiting.push(payer, waiter);
            served
        };
        served.await.expect("a waiter stays in the queue until it is served")
    }
}

impl Share {
    pub fn payer(&self) -> Payer {
        self.payer
    }

    pub fn amount(&self) -> usize {
        self.amount
    }

    pub fn try_grow(&mut self, by: usize) -> Result<(), Shortage> {
        if self.amount + by > self.shares.largest_share() {
            return Err(Shortage::TooMuch);
        }
        let mut ledger = self.shares.ledger.lock();
        if by > ledger.room(self.shares.capacity, self.payer) {
            drop(ledger);
            return Err(self.shares.shortage(self.payer));
        }
        ledger.add(self.payer, by);
        self.amount += by;
        Ok(())
    }

    /// For what is in use already, and so cannot be refused.
    pub fn grow_regardless(&mut self, by: usize) {
        self.shares.ledger.lock().add(self.payer, by);
        self.amount += by;
    }

    pub fn shrink_to(&mut self, amount: usize) {
        if self.amount <= amount {
            return;
        }
        let mut ledger = self.shares.ledger.lock();
        ledger.subtract(self.payer, std::mem::replace(&mut self.amount, amount) - amount);
        let served: Vec<_> = std::iter::from_fn(|| ledger.serve_next(self.shares.capacity)).collect();
        // A waiter that has just left drops its share, which takes the lock.
        drop(ledger);
        for (payer, waiter) in served {
            let _ = waiter.send(Share { shares: self.shares.clone(), payer, amount: 1 });
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn payers_that_wait_are_served_in_turn() {
        let shares = Shares::new(1);
        let first = shares.try_take(Payer::Group(0), 1).unwrap();
        let mut waiting = [0, 0, 0, 1].map(|payer| Box::pin(shares.take_one(Payer::Group(payer))));
        assert!(waiting.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        drop(first);
        for next in [0, 3, 1, 2] {
            assert!(waiting[next].as_mut().now_or_never().is_some(), "waiter {next}");
        }
        assert_eq!(shares.in_use(), 0);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whoever_takes_leaves_half_as_much_as_they_hold(
            capacity in 2..200_usize,
            steps in prop::collection::vec((0..4_u64, 0..40_usize), 0..100),
        ) {
            let shares = Shares::new(capacity);
            let mut taken: Vec<Share> = Vec::new();
            for (payer, amount) in steps {
                let payer = Payer::Group(payer);
                if amount % 5 == 0 && !taken.is_empty() {
                    taken.swap_remove(amount % taken.len());
                } else if amount > 0 && let Ok(share) = shares.try_take(payer, amount) {
                    taken.push(share);
                    let own: usize = taken.iter().filter(|share| share.payer == payer).map(Share::amount).sum();
                    prop_assert!(own == 1 || own <= 2 * (capacity - shares.in_use()));
                }
                prop_assert_eq!(shares.in_use(), taken.iter().map(Share::amount).sum::<usize>());
                prop_assert!(shares.in_use() <= capacity);
            }
        }
    }
}
