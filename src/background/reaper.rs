//! Reaps attempts whose lease has lapsed or whose time is up.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use super::{TICK, pause_unless, repeat, sweep_interval};
use crate::service::{ReapRequest, Reaped, Service};

/// A gap this long between two rounds means that workers could not reach us either.
const ABSENCE: Duration = Duration::from_secs(3);
/// A round looks this much further back than the one before it, for a claim that was slow to commit.
const OVERLAP: Duration = Duration::from_secs(2);
/// The database's clock has jumped if it gains this much on ours between two rounds.
const SMALLEST_STEP: Duration = Duration::from_secs(1);

/// What one round tells the next. There is none after a round that failed.
#[derive(Clone, Copy)]
struct Round {
    began: Instant,
    database_time: DateTime<Utc>,
    /// Since when this process and the database have been in touch, with no jump of the clock.
    in_touch_since: Instant,
    clock_step: Option<(DateTime<Utc>, Duration)>,
    /// From then on, a round looks at all attempts and not only at those that have just fallen due.
    next_sweep: Instant,
}

pub async fn run(service: Arc<Service>) {
    let last_round = Mutex::new(None::<Round>);
    repeat(&service, None, || async {
        let last = last_round.lock().take();
        service.require_prompt_database().await?;
        let began = Instant::now();
        let request = plan(last, began);
        let reaped = service.reap_attempts(&request).await?;
        *last_round.lock() = Some(review(last, began, &request, &reaped));
        Ok(pause_unless(reaped.is_full, TICK / 2))
    })
    .await;
}

fn plan(last: Option<Round>, now: Instant) -> ReapRequest {
    let unbroken = last.filter(|last| now - last.began < ABSENCE);
    ReapRequest {
        in_touch_for: unbroken.map_or(Duration::ZERO, |last| now - last.in_touch_since),
        lookback: unbroken.filter(|last| now < last.next_sweep).map(|last| now - last.began + OVERLAP),
        latest_now: last.map(|last| last.database_time + (now - last.began) + SMALLEST_STEP),
        clock_step: last.and_then(|last| last.clock_step),
    }
}

fn review(last: Option<Round>, began: Instant, request: &ReapRequest, reaped: &Reaped) -> Round {
    let now = Instant::now();
    let gained =
        last.and_then(|last| (reaped.now - last.database_time).to_std().ok()?.checked_sub(now - last.began));
    let step = gained.filter(|gained| *gained >= SMALLEST_STEP / 2);
    let next_sweep = match last {
        _ if reaped.has_left || step.is_some() => now,
        Some(last) if request.lookback.is_some() => last.next_sweep,
        _ => now + sweep_interval(now - began),
    };
    Round {
        began,
        database_time: reaped.now,
        in_touch_since: if step.is_some() { now } else { began - request.in_touch_for },
        clock_step: step.map(|step| (reaped.now - step, step)).or(request.clock_step),
        next_sweep,
    }
}
