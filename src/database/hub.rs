//! Fans notices out in memory, so that a waiter holds no connection.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::change::Change;
use crate::model::id::{JobId, SpecId, WorkspaceId};

/// A subscriber that falls this far behind is told to start afresh, so that it cannot hoard memory.
const MOST_UNREAD: usize = 5_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Job(JobId),
    Spec(SpecId),
    /// Every job and spec in it.
    Workspace(WorkspaceId),
    /// Whatever workspace it is about.
    Signal(String),
    /// Only if it is about this workspace, or with `None` about no workspace in particular.
    SignalIn(Option<WorkspaceId>, String),
}

/// Wakes a loop or a claim. SQL spells these the same way.
#[derive(Clone, Copy, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Signal<'a> {
    /// A job of this type can be claimed.
    #[strum(to_string = "work:{0}")]
    Work(&'a str),
    /// A cap has room again.
    Slots,
    /// A job waits for its time.
    Schedule,
    /// A job waits for its input to be checked.
    Checks,
    /// A job's ending concerns other jobs.
    #[strum(to_string = "follow_ups")]
    FollowUps,
    /// A concurrency key or a rate limit may have room for jobs that wait for it.
    Lines,
    Deliveries,
    /// Events wait to be turned into deliveries.
    #[strum(to_string = "bulk_events")]
    BulkEvents,
    /// A token, member, workspace or job type has changed.
    Catalogue,
    /// Something is there for retention to remove.
    Cleanup,
}

impl From<Signal<'_>> for Topic {
    fn from(signal: Signal) -> Self {
        Self::Signal(signal.to_string())
    }
}

/// What has changed in a workspace since its subscriber last looked.
#[derive(Default)]
pub struct Unread {
    pub jobs: BTreeSet<JobId>,
    pub specs: BTreeSet<SpecId>,
    /// Changes may have been missed.
    pub gap: bool,
}

#[derive(Default)]
struct Subscriber {
    wake: Notify,
    unread: Mutex<Unread>,
}

#[derive(Default)]
pub struct Hub {
    subscribers: Mutex<HashMap<Topic, Vec<Arc<Subscriber>>>>,
    catalogue_version: AtomicU64,
}

impl Hub {
    /// Subscribe first, then read: a change in between is then not missed.
    pub fn subscribe(self: &Arc<Self>, topics: impl IntoIterator<Item = Topic>) -> Subscription {
        let topics: Vec<_> = topics.into_iter().collect();
        let subscriber = Arc::<Subscriber>::default();
        let mut subscribers = self.subscribers.lock();
        for topic in &topics {
            subscribers.entry(topic.clone()).or_default().push(subscriber.clone());
        }
        Subscription { hub: self.clone(), topics, subscriber }
    }

    /// How many waits and streams watch a job or a spec, counting each once for each that it watches.
    pub fn watches(&self) -> usize {
        let subscribers = self.subscribers.lock();
        subscribers
            .iter()
            .filter(|(topic, _)| matches!(topic, Topic::Job(_) | Topic::Spec(_)))
            .map(|(_, list)| list.len())
            .sum()
    }

    /// Grows whenever a token, member, workspace or job type may have changed.
    pub fn catalogue_version(&self) -> u64 {
        self.catalogue_version.load(Ordering::Acquire)
    }

    pub(super) fn publish(&self, changes: &[Change]) {
        if changes.iter().any(|change| change.signal.as_deref() == Some(Signal::Catalogue.into())) {
            self.catalogue_version.fetch_add(1, Ordering::Release);
        }
        let subscribers = self.subscribers.lock();
        let of = |topic: Option<Topic>| topic.and_then(|topic| subscribers.get(&topic)).into_iter().flatten();
        for change in changes {
            let watching = change
                .job_ids
                .iter()
                .flat_map(|id| of(Some(Topic::Job(*id))))
                .chain(of(change.spec_id.map(Topic::Spec)))
                .chain(of(change.signal.clone().map(Topic::Signal)))
                .chain(of(change.signal.clone().map(|name| Topic::SignalIn(change.workspace_id, name))));
            watching.for_each(|subscriber| subscriber.wake.notify_one());

            for subscriber in
                of(change.workspace_id.filter(|_| change.signal.is_none()).map(Topic::Workspace))
            {
                let mut unread = subscriber.unread.lock();
                if unread.jobs.len() + unread.specs.len() + change.job_ids.len() >= MOST_UNREAD {
                    *unread = Unread { gap: true, ..Unread::default() };
                } else {
                    unread.jobs.extend(&change.job_ids);
                    unread.specs.extend(change.spec_id);
                }
                subscriber.wake.notify_one();
            }
        }
    }

    /// Tells everyone that notices may have been lost.
    pub(super) fn gap(&self) {
        self.catalogue_version.fetch_add(1, Ordering::Release);
        for subscriber in self.subscribers.lock().values().flatten() {
            subscriber.unread.lock().gap = true;
            subscriber.wake.notify_one();
        }
    }
}

pub struct Subscription {
    hub: Arc<Hub>,
    topics: Vec<Topic>,
    subscriber: Arc<Subscriber>,
}

impl Subscription {
    /// Resolves at once if something has changed since the last call.
    pub async fn changed(&self) {
        self.subscriber.wake.notified().await;
    }

    pub fn take_unread(&self) -> Unread {
        std::mem::take(&mut self.subscriber.unread.lock())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut subscribers = self.hub.subscribers.lock();
        for topic in &self.topics {
            let Some(list) = subscribers.get_mut(topic) else { continue };
            list.retain(|subscriber| !Arc::ptr_eq(subscriber, &self.subscriber));
            if list.is_empty() {
                subscribers.remove(topic);
            }
        }
    }
}
