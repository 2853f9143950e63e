//! Live updates, as event streams.

mod event_writer;
mod feeds;
mod stream_event;
mod streams;

use std::sync::Arc;

use self::{event_writer::Readings, feeds::Feeds};
pub use self::{event_writer::ReadingsExpirer, stream_event::StreamEvent, streams::EventStream};
use crate::queue::{access::Access, common::Common, job_types::JobTypes, jobs::Jobs};

pub struct Events {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    jobs: Arc<Jobs>,
    feeds: Feeds,
    readings: Readings,
}

impl Events {
    pub(super) fn new(
        common: Arc<Common>,
        access: Arc<Access>,
        job_types: Arc<JobTypes>,
        jobs: Arc<Jobs>,
    ) -> Arc<Self> {
        let feeds = Feeds::new(common.database.hub());
        let readings = Readings::new(common.limits());
        Arc::new(Self { common, access, job_types, jobs, feeds, readings })
    }
}
