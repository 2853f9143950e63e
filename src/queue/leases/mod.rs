//! Attempts that have lost their worker, or have run out of time.

mod store;

use std::time::Instant;

use self::store::{ReapRequest, Reaped, Store};
use crate::queue::prelude::*;

/// A gap this long between two looks means that workers could not reach us either.
const ABSENCE: Duration = Duration::from_secs(3);
/// A look goes this much further back than the one before it, for a claim that was slow to commit.
const OVERLAP: Duration = Duration::from_secs(2);
/// The database's clock has jumped if it gains this much on ours between two looks.
const SMALLEST_STEP: Duration = Duration::from_secs(1);

/// What one look tells the next. There is none after a look that failed.
#[derive(Clone, Copy)]
struct LastLook {
    began: Instant,
    database_time: DateTime<Utc>,
    /// Since when this process and the database have been in touch, with no jump of the clock.
    in_touch_since: Instant,
    clock_step: Option<(DateTime<Utc>, Duration)>,
    /// From then on, it looks at all attempts and not only at those that have just fallen due.
    next_sweep: Instant,
}

/// Closes the attempts whose lease has lapsed or whose time is up.
pub struct LeaseReaper {
    store: Store,
    last_look: Option<LastLook>,
}

impl LeaseReaper {
    pub fn new(common: &Common) -> Self {
        Self { store: Store { database: common.database.clone() }, last_look: None }
    }
}

impl BackgroundTask for LeaseReaper {
    async fn step(&mut self) -> Result<Next> {
        let (store, last) = (&self.store, self.last_look.take());
        // Waiting out an outage for a connection, and then reaping, would skip the grace that follows it. A read-only
        // database counts as an outage too, as no lease can be renewed in it.
        let Ok(Ok(false)) = tokio::time::timeout(Duration::from_secs(2), store.is_read_only()).await else {
            return Err(Error::unavailable());
        };
        let began = Instant::now();
        let request = plan(last, began);
        let reaped = store.reap(&request).await?;
        self.last_look = Some(review(last, began, &request, &reaped));
        Ok(Next::now_if(reaped.is_full, TICK / 2))
    }
}

fn plan(last: Option<LastLook>, now: Instant) -> ReapRequest {
    let unbroken = last.filter(|last| now - last.began < ABSENCE);
    ReapRequest {
        in_touch_for: unbroken.map_or(Duration::ZERO, |last| now - last.in_touch_since),
        lookback: unbroken.filter(|last| now < last.next_sweep).map(|last| now - last.began + OVERLAP),
        latest_now: last.map(|last| last.database_time + (now - last.began) + SMALLEST_STEP),
        clock_step: last.and_then(|last| last.clock_step),
    }
}

fn review(last: Option<LastLook>, began: Instant, request: &ReapRequest, reaped: &Reaped) -> LastLook {
    let now = Instant::now();
    let gained =
        last.and_then(|last| (reaped.now - last.database_time).to_std().ok()?.checked_sub(now - last.began));
    let step = gained.filter(|gained| *gained >= SMALLEST_STEP / 2);
    let next_sweep = match last {
        _ if reaped.has_left || step.is_some() => now,
        Some(last) if request.lookback.is_some() => last.next_sweep,
        _ => now + sweep_interval(now - began),
    };
    LastLook {
        began,
        database_time: reaped.now,
        in_touch_since: if step.is_some() { now } else { began - request.in_touch_for },
        clock_step: step.map(|step| (reaped.now - step, step)).or(request.clock_step),
        next_sweep,
    }
}

/// A sweep reads all of an index, which an old snapshot makes slow. So sweeps get a thousandth of the time.
fn sweep_interval(last_took: Duration) -> Duration {
    (last_took * 1000).min(Duration::from_secs(60))
}
