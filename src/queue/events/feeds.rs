//! A workspace's changes, gathered into sets once for all its streams on this server.

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{
    sync::broadcast,
    time::{sleep, timeout},
};

use crate::{
    database::{Hub, Subscription, Unread},
    queue::prelude::*,
};

/// Bounds what is read and held at once.
const JOBS_PER_SET: usize = 50;
/// A stream that falls further behind is told to start afresh.
const SETS_KEPT: usize = 512;
/// A busy workspace's changes gather for this long. Each of its streams adds a little, since each set wakes them all.
const PAUSE: Duration = Duration::from_millis(10);
const PAUSE_FOR_EACH_STREAM: Duration = Duration::from_micros(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Some things that have changed.
pub(super) struct ChangeSet {
    pub id: Uuid,
    pub jobs: Vec<JobId>,
    pub spec: Option<SpecId>,
    /// Changes may have been missed.
    pub gap: bool,
}

type Senders = Arc<Mutex<HashMap<WorkspaceId, broadcast::Sender<Arc<ChangeSet>>>>>;

pub(super) struct Feeds {
    hub: Arc<Hub>,
    senders: Senders,
}

impl Feeds {
    pub fn new(hub: &Arc<Hub>) -> Self {
        Self { hub: hub.clone(), senders: Senders::default() }
    }

    pub fn follow(&self, workspace: WorkspaceId) -> broadcast::Receiver<Arc<ChangeSet>> {
        let mut senders = self.senders.lock();
        let sender = senders.entry(workspace).or_insert_with(|| {
            let sender = broadcast::Sender::new(SETS_KEPT);
            let changes = self.hub.subscribe([Topic::Workspace(workspace)]);
            tokio::spawn(feed(workspace, changes, sender.clone(), self.senders.clone()));
            sender
        });
        sender.subscribe()
    }
}

/// Runs until the workspace has no streams left.
async fn feed(
    workspace: WorkspaceId,
    changes: Subscription,
    sender: broadcast::Sender<Arc<ChangeSet>>,
    senders: Senders,
) {
    loop {
        let has_news = timeout(LONGEST_PAUSE, changes.changed()).await.is_ok();
        for change_set in sets_of(changes.take_unread()) {
            let _ = sender.send(change_set.into());
        }
        let streams = {
            let mut senders = senders.lock();
            if sender.receiver_count() == 0 {
                senders.remove(&workspace);
                return;
            }
            sender.receiver_count()
        };
        if has_news {
            sleep(LONGEST_PAUSE.min(PAUSE + PAUSE_FOR_EACH_STREAM * streams as u32)).await;
        }
    }
}

fn sets_of(Unread { jobs, specs, gap }: Unread) -> Vec<ChangeSet> {
    let empty = || ChangeSet { id: Uuid::new_v4(), jobs: Vec::new(), spec: None, gap: false };
    let jobs = Vec::from_iter(jobs);
    let of_jobs = jobs.chunks(JOBS_PER_SET).map(|jobs| ChangeSet { jobs: jobs.into(), ..empty() });
    let of_specs = specs.into_iter().map(|spec| ChangeSet { spec: Some(spec), ..empty() });
    of_jobs.chain(of_specs).chain(gap.then(|| ChangeSet { gap, ..empty() })).collect()
}
