//! Wakes the jobs that waited for others, and cancels the children of jobs that have ended.

use std::{sync::Arc, time::Duration};

use super::{TICK, repeat};
use crate::{
    database::Signal,
    service::{FollowUps, Service},
};

/// A report holds its job's lock for a few milliseconds.
const PAUSE_FOR_A_LOCK: Duration = Duration::from_millis(20);

pub async fn run(service: Arc<Service>) {
    repeat(&service, Some(Signal::RelatedJobs), || async {
        Ok(match service.follow_up().await? {
            FollowUps::MayRemain => Duration::ZERO,
            FollowUps::Stuck => {
                // Slept here, so that other signals cannot make this spin.
                tokio::time::sleep(PAUSE_FOR_A_LOCK).await;
                Duration::ZERO
            }
            FollowUps::Done => TICK,
        })
    })
    .await;
}
