//! Which workers there are, and whether any is there to take a job that waits for one.

mod store;

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use self::store::Store;
use crate::{
    model::worker::Worker,
    queue::{
        access::{Access, Caller},
        common::Cache,
        job_types::JobTypes,
        prelude::*,
    },
};

/// What a claim asks for: these types, sorted, in these workspaces.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ClaimFilter {
    pub types: Vec<String>,
    pub reach: Reach,
}

/// By job type.
#[derive(Default)]
pub struct Staffing(HashMap<String, Staff>);

#[derive(Default)]
struct Staff {
    is_paused: bool,
    has_rate_limit: bool,
    is_everywhere: bool,
    workspaces: HashSet<WorkspaceId>,
}

impl Staffing {
    /// `Worker`, `NoWorker` or `Paused`.
    pub fn wait_reason(&self, job_type: &str, workspace: WorkspaceId) -> WaitReason {
        match self.0.get(job_type) {
            Some(staff) if staff.is_paused => WaitReason::Paused,
            Some(staff) if staff.is_everywhere || staff.workspaces.contains(&workspace) => WaitReason::Worker,
            _ => WaitReason::NoWorker,
        }
    }

    pub fn has_rate_limit(&self, job_type: &str) -> bool {
        self.0.get(job_type).is_some_and(|staff| staff.has_rate_limit)
    }

    fn covers(&self, ClaimFilter { types, reach }: &ClaimFilter) -> bool {
        types.iter().all(|name| {
            self.0.get(name).is_some_and(|staff| {
                staff.is_everywhere
                    || reach.ids().is_some_and(|ids| ids.iter().all(|id| staff.workspaces.contains(id)))
            })
        })
    }
}

pub struct Workers {
    common: Arc<Common>,
    access: Arc<Access>,
    job_types: Arc<JobTypes>,
    staffing: Cache<(), Arc<Staffing>>,
    /// Workers whose sighting has been stored lately.
    sighted: moka::future::Cache<(String, ClaimFilter), ()>,
    store: Store,
}

impl Workers {
    pub(super) fn new(common: Arc<Common>, access: Arc<Access>, job_types: Arc<JobTypes>) -> Arc<Self> {
        let staffing = Cache::new(common.database.hub());
        let sighted =
            moka::future::Cache::builder().max_capacity(10_000).time_to_live(Duration::from_secs(15)).build();
        let store = Store { database: common.database.clone() };
        Arc::new(Self { common, access, job_types, staffing, sighted, store })
    }

    pub(super) async fn staffing(&self) -> Result<Arc<Staffing>> {
        let load = || async {
            let mut staffing = Staffing::default();
            for (name, known) in self.job_types.catalogue().await?.iter() {
                let staff = Staff {
                    is_paused: known.job_type.paused,
                    has_rate_limit: known.job_type.rate_limit.is_some(),
                    is_everywhere: known.job_type.built_in,
                    workspaces: HashSet::default(),
                };
                staffing.0.insert(name.clone(), staff);
            }
            for (name, workspaces) in self.store.wanted_types().await? {
                let staff = staffing.0.entry(name).or_default();
                staff.is_everywhere |= workspaces.is_none();
                staff.workspaces.extend(workspaces.into_iter().flatten());
            }
            Ok(Arc::new(staffing))
        };
        self.staffing.get((), load).await
    }

    /// Stores that the worker was seen, unless that has been done lately.
    pub(super) async fn sight(&self, subject: &str, name: &str, filter: &ClaimFilter) -> Result<()> {
        let noting = Box::pin(self.note_worker(subject, name, filter));
        self.sighted
            .try_get_with((name.to_owned(), filter.clone()), noting)
            .await
            .map_err(Arc::unwrap_or_clone)
    }

    /// The first worker for a type and a workspace is announced, so that no replica goes on saying that there is none.
    async fn note_worker(&self, subject: &str, name: &str, filter: &ClaimFilter) -> Result<()> {
        let is_news = !self.staffing().await?.covers(filter);
        self.store.note_worker(&filter.reach, subject, name, &filter.types).await?;
        if is_news {
            self.common.database.announcer().signal(Signal::Catalogue);
        }
        Ok(())
    }

    pub async fn list(&self, caller: &Caller, request: PageRequest) -> Result<Page<Worker>> {
        let tenant = self.access.tenant(caller, Scope::Read).await?;
        let window: Window<String> = request.window()?;
        let workers = self.store.workers(tenant, caller.types(), &window).await?;
        Ok(window.page(workers, |worker| worker.worker.clone()))
    }
}
