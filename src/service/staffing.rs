//! Whether anyone is there to take a job that waits for a worker.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Service, store::ClaimFilter};
use crate::{
    database::Signal,
    model::{error::Result, id::WorkspaceId, job_state::WaitReason},
};

/// By job type.
#[derive(Default)]
pub(super) struct Staffing(HashMap<String, Staff>);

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

impl Service {
    pub(super) async fn staffing(&self) -> Result<Arc<Staffing>> {
        let load = || async {
            let mut staffing = Staffing::default();
            for (name, known) in self.catalogue().await?.iter() {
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

    /// The first worker for a type and a workspace is announced, so that no replica goes on saying that there is none.
    pub(super) async fn note_worker(&self, subject: &str, name: &str, filter: &ClaimFilter) -> Result<()> {
        let is_news = !self.staffing().await?.covers(filter);
        self.store.note_worker(&filter.reach, subject, name, &filter.types).await?;
        if is_news {
            self.database.announcer().signal(Signal::Catalogue);
        }
        Ok(())
    }
}
