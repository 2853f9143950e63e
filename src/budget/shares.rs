//! A stock of something, such as connections or bytes, of which nobody can take all.
//!
//! A party may hold two thirds of what the others have left. Of 12 connections, one busy workspace gets 8. Two get
//! 10 between them, and there is still one for a third.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::model::id::WorkspaceId;

/// Whose share something comes out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    Workspace(WorkspaceId),
    /// The callers who reach the same several workspaces, until a call is found to concern one of them.
    Group(u64),
    /// The server's own loops, and a request whose caller is not known yet.
    Server,
}

impl Party {
    /// `None` stands for every workspace.
    pub fn reaching(workspaces: Option<&[WorkspaceId]>) -> Self {
        if let Some(&[only]) = workspaces {
            return Self::Workspace(only);
        }
        let mut hasher = DefaultHasher::new();
        workspaces.hash(&mut hasher);
        Self::Group(hasher.finish())
    }

    pub fn workspace(self) -> Option<WorkspaceId> {
        if let Self::Workspace(workspace) = self { Some(workspace) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortage {
    /// It is more than one party can ever hold.
    TooMuch,
    /// The party holds so much already.
    OwnShare,
    /// The others do.
    Stock,
}

pub struct Shares {
    capacity: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    in_use: usize,
    held: HashMap<Party, usize>,
    /// Those who wait for one unit. A party goes to the back when it has been served.
    lines: VecDeque<(Party, VecDeque<oneshot::Sender<Share>>)>,
}

/// Goes back to the stock when it is dropped.
pub struct Share {
    shares: Arc<Shares>,
    party: Party,
    amount: usize,
}

/// The last unit cannot be divided, and goes to a party that has none.
fn most_of(available: usize) -> usize {
    (available - available.div_ceil(3)).max(available.min(1))
}

impl Ledger {
    fn held_by(&self, party: Party) -> usize {
        self.held.get(&party).copied().unwrap_or(0)
    }

    fn limit_of(&self, capacity: usize, party: Party) -> usize {
        most_of(capacity.saturating_sub(self.in_use - self.held_by(party)))
    }

    fn room(&self, capacity: usize, party: Party) -> usize {
        self.limit_of(capacity, party).saturating_sub(self.held_by(party))
    }

    fn add(&mut self, party: Party, amount: usize) {
        if amount > 0 {
            self.in_use += amount;
            *self.held.entry(party).or_default() += amount;
        }
    }

    fn subtract(&mut self, party: Party, amount: usize) {
        self.in_use -= amount;
        match self.held_by(party) - amount {
            0 => self.held.remove(&party),
            left => self.held.insert(party, left),
        };
    }

    /// Books one unit for the next waiter that may have it.
    fn serve_next(&mut self, capacity: usize) -> Option<(Party, oneshot::Sender<Share>)> {
        loop {
            let place = self.lines.iter().position(|(party, _)| self.room(capacity, *party) > 0)?;
            let (party, mut line) = self.lines.remove(place)?;
            let waiter = line.pop_front().filter(|waiter| !waiter.is_closed());
            if !line.is_empty() {
                self.lines.push_back((party, line));
            }
            if let Some(waiter) = waiter {
                self.add(party, 1);
                return Some((party, waiter));
            }
        }
    }
}

impl Shares {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, ledger: Mutex::default() })
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// What a party may hold when it is alone.
    pub fn largest_share(&self) -> usize {
        most_of(self.capacity)
    }

    pub fn in_use(&self) -> usize {
        self.ledger.lock().in_use
    }

    /// How much more the party may take.
    pub fn room(&self, party: Party) -> usize {
        self.ledger.lock().room(self.capacity, party)
    }

    pub fn is_overdrawn(&self, party: Party) -> bool {
        let ledger = self.ledger.lock();
        ledger.held_by(party) > ledger.limit_of(self.capacity, party)
    }

    /// Those that hold something, and may take no more.
    pub fn parties_at_their_limit(&self) -> Vec<Party> {
        let ledger = self.ledger.lock();
        ledger.held.keys().copied().filter(|party| ledger.room(self.capacity, *party) == 0).collect()
    }

    /// Why the party could not take more.
    pub fn shortage(&self, party: Party) -> Shortage {
        let ledger = self.ledger.lock();
        let (own, free) = (ledger.held_by(party), self.capacity.saturating_sub(ledger.in_use));
        let is_above_average = own * ledger.held.len() >= ledger.in_use.max(1);
        if is_above_average || own > free { Shortage::OwnShare } else { Shortage::Stock }
    }

    /// A share of nothing, which can grow.
    pub fn empty_share(self: &Arc<Self>, party: Party) -> Share {
        Share { shares: self.clone(), party, amount: 0 }
    }

    pub fn try_take(self: &Arc<Self>, party: Party, amount: usize) -> Result<Share, Shortage> {
        let mut share = self.empty_share(party);
        share.try_grow(amount).and(Ok(share))
    }

    /// Waits for one unit. Parties that wait are served in turn.
    pub async fn take_one(self: &Arc<Self>, party: Party) -> Share {
        let served = {
            let mut ledger = self.ledger.lock();
            if ledger.room(self.capacity, party) > 0 {
                ledger.add(party, 1);
                return Share { shares: self.clone(), party, amount: 1 };
            }
            let (waiter, served) = oneshot::channel();
            match ledger.lines.iter_mut().find(|(waiting, _)| *waiting == party) {
                Some((_, line)) => line.push_back(waiter),
                None => ledger.lines.push_back((party, [waiter].into())),
            }
            served
        };
        served.await.expect("a waiter stays in line until it is served")
    }
}

impl Share {
    pub fn party(&self) -> Party {
        self.party
    }

    pub fn amount(&self) -> usize {
        self.amount
    }

    pub fn try_grow(&mut self, by: usize) -> Result<(), Shortage> {
        if self.amount + by > self.shares.largest_share() {
            return Err(Shortage::TooMuch);
        }
        let mut ledger = self.shares.ledger.lock();
        if by > ledger.room(self.shares.capacity, self.party) {
            drop(ledger);
            return Err(self.shares.shortage(self.party));
        }
        ledger.add(self.party, by);
        self.amount += by;
        Ok(())
    }

    /// For what is in use already, and so cannot be refused.
    pub fn grow_regardless(&mut self, by: usize) {
        self.shares.ledger.lock().add(self.party, by);
        self.amount += by;
    }

    pub fn shrink_to(&mut self, amount: usize) {
        if self.amount <= amount {
            return;
        }
        let mut ledger = self.shares.ledger.lock();
        ledger.subtract(self.party, std::mem::replace(&mut self.amount, amount) - amount);
        let served: Vec<_> = std::iter::from_fn(|| ledger.serve_next(self.shares.capacity)).collect();
        // A waiter that has just left drops its share, which takes the lock.
        drop(ledger);
        for (party, waiter) in served {
            let _ = waiter.send(Share { shares: self.shares.clone(), party, amount: 1 });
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
    fn parties_that_wait_are_served_in_turn() {
        let shares = Shares::new(1);
        let first = shares.try_take(Party::Group(0), 1).unwrap();
        let mut waiting = [0, 0, 0, 1].map(|party| Box::pin(shares.take_one(Party::Group(party))));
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
            for (party, amount) in steps {
                let party = Party::Group(party);
                if amount % 5 == 0 && !taken.is_empty() {
                    taken.swap_remove(amount % taken.len());
                } else if amount > 0 && let Ok(share) = shares.try_take(party, amount) {
                    taken.push(share);
                    let own: usize = taken.iter().filter(|share| share.party == party).map(Share::amount).sum();
                    prop_assert!(own == 1 || own <= 2 * (capacity - shares.in_use()));
                }
                prop_assert_eq!(shares.in_use(), taken.iter().map(Share::amount).sum::<usize>());
                prop_assert!(shares.in_use() <= capacity);
            }
        }
    }
}
