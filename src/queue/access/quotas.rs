//! The limits that each server keeps for itself: a workspace's request rate and its open streams.

use std::num::NonZeroU32;

use foldhash::HashMap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;

use crate::{model::workspace::Workspace, queue::prelude::*};

#[derive(Default)]
pub(super) struct Quotas {
    rates: Mutex<HashMap<WorkspaceId, (NonZeroU32, DefaultDirectRateLimiter)>>,
    /// Each open stream holds a clone.
    streams: Mutex<HashMap<WorkspaceId, Arc<()>>>,
}

/// Counts as an open stream until it is dropped.
pub struct StreamSlot {
    _counted: Arc<()>,
}

impl Quotas {
    pub fn count_request(&self, workspace: &Workspace, limits: &Limits) -> Result<()> {
        let own = workspace.max_requests_per_second.map(|rate| rate.try_into().unwrap_or(u32::MAX));
        let Some(rate) = own.or(limits.max_requests_per_second).and_then(NonZeroU32::new) else {
            return Ok(());
        };
        let fresh = || (rate, RateLimiter::direct(Quota::per_second(rate)));
        let mut rates = self.rates.lock();
        let entry = rates.entry(workspace.workspace_id).or_insert_with(fresh);
        if entry.0 != rate {
            *entry = fresh();
        }
        let refusal = format_args!("The workspace may make {rate} requests a second (maxRequestsPerSecond).");
        entry.1.check().map_err(|_| Error::new(Code::RateLimited, refusal.to_string()))
    }

    pub fn open_stream(&self, workspace: &Workspace, limits: &Limits) -> Result<StreamSlot> {
        let most = workspace.max_streams.unwrap_or(limits.max_streams.into());
        let mut streams = self.streams.lock();
        let counter = streams.entry(workspace.workspace_id).or_default();
        match Arc::strong_count(counter) as i64 > most {
            true => Err(Error::new(
                Code::TooManyStreams,
                format!("The workspace may have {most} open streams (maxStreams)."),
            )),
            false => Ok(StreamSlot { _counted: counter.clone() }),
        }
    }
}
