//! Holding an answer until something changes.

use tokio::time::{Instant, sleep_until};

use super::{Access, caller::Caller};
use crate::{budget::Reservation, database::Subscription, queue::prelude::*};

/// Rows are the truth and notices only hints, so a waiter also looks now and then.
const SLOW_POLL: Duration = Duration::from_secs(5);

/// How long a wait lasts when its workspace has no memory left for it.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// With its connection.
const BYTES_OF_A_WAIT: usize = 16 << 10;
const BYTES_OF_A_TOPIC: usize = 256;

pub struct Waiter<'a> {
    access: &'a Access,
    caller: &'a Caller,
    /// `None` once the time is up.
    subscription: Option<Subscription>,
    deadline: Instant,
    _memory: Reservation,
}

impl Access {
    /// Make this before the first read, so that no change falls between the two.
    pub fn waiter<'a>(
        &'a self,
        caller: &'a Caller,
        topics: impl IntoIterator<Item = Topic>,
        wait: Duration,
    ) -> Waiter<'a> {
        let now = Instant::now();
        let waiter = |subscription, wait, _memory| Waiter {
            access: self,
            caller,
            subscription,
            deadline: now + wait,
            _memory,
        };
        if wait.is_zero() {
            return waiter(None, wait, Reservation::default());
        }
        let topics = Vec::from_iter(topics);
        match Reservation::for_wait(BYTES_OF_A_WAIT + BYTES_OF_A_TOPIC * topics.len()) {
            Ok(memory) => waiter(Some(self.common.subscribe(topics)), wait, memory),
            // The call may have changed something, so it is not refused. Its caller will ask again.
            Err(_) => waiter(Some(self.common.subscribe([])), wait.min(SHORT_WAIT), Reservation::default()),
        }
    }
}

impl Waiter<'_> {
    pub fn is_over(&self) -> bool {
        self.subscription.is_none()
    }

    /// True when it is worth reading again, which it is one last time as the wait runs out. The caller must have
    /// dropped what it has read, since that no longer counts against the memory budget.
    pub async fn woken(&mut self) -> Result<bool> {
        self.woken_by(None).await
    }

    /// The same, for a caller that knows of a time when it will be worth it.
    pub async fn woken_by(&mut self, latest: Option<Instant>) -> Result<bool> {
        let Some(subscription) = &self.subscription else { return Ok(false) };
        budget::release_charges();
        // Spread out, so that waiters who came together do not all look at once.
        let next_poll = Instant::now() + SLOW_POLL.mul_f32(rand::random_range(0.7..1.0));
        tokio::select! {
            () = subscription.changed() => {}
            () = sleep_until(self.deadline.min(next_poll).min(latest.unwrap_or(next_poll))) => {}
            () = self.access.common.stopping.cancelled() => self.deadline = Instant::now(),
        }
        if Instant::now() >= self.deadline {
            self.subscription = None;
        }
        self.access.reconfirm(self.caller).await?;
        Ok(true)
    }

    pub fn shorten(&mut self, wait: Duration) {
        self.deadline = self.deadline.min(Instant::now() + wait);
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }
}
