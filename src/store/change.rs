//! What a transition changed, and the notice of it that goes out on the channel `jobdock`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sqlx::{
    TypeInfo,
    postgres::{PgHasArrayType, PgTypeInfo},
};
use uuid::Uuid;

use crate::model::id::{JobId, SpecId, WorkspaceId};

pub(super) const CHANNEL: &str = "jobdock";
/// Each process says here every second that it is alive.
pub(super) const PULSE_CHANNEL: &str = "jobdock_pulse";
/// NOTIFY takes under 8,000 bytes.
const PAYLOAD_BYTES: usize = 7_500;
const ID_BYTES: usize = 39;

#[derive(Default, sqlx::Type)]
#[sqlx(type_name = "jobdock.change", no_pg_array)]
pub(super) struct Change {
    pub workspace_id: Option<WorkspaceId>,
    pub job_id: Option<JobId>,
    pub spec_id: Option<SpecId>,
    pub signal: Option<String>,
}

impl PgHasArrayType for Change {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::array_of("jobdock.change")
    }

    /// PostgreSQL leaves out a schema that is on the search path, as this one is for a role of its name.
    fn array_compatible(ty: &PgTypeInfo) -> bool {
        ty.name().ends_with("change[]")
    }
}

/// Ids only: a notice is a hint to read the rows again.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Notice {
    pub workspace_id: Option<WorkspaceId>,
    pub job_ids: Vec<JobId>,
    pub spec_ids: Vec<SpecId>,
    pub signals: BTreeSet<String>,
    /// The process that sent it, which has told its own waiters already.
    pub origin: Option<Uuid>,
}

/// Packs changes into as few notices as hold them.
pub(super) fn notices(changes: Vec<Change>, origin: Uuid) -> Vec<Notice> {
    let mut full = Vec::new();
    let mut open: BTreeMap<_, (Notice, usize)> = BTreeMap::new();
    for Change { workspace_id, job_id, spec_id, signal } in changes {
        let empty = || (Notice { workspace_id, origin: Some(origin), ..Notice::default() }, 0);
        let entry = open.entry(workspace_id).or_insert_with(empty);
        if entry.1 > PAYLOAD_BYTES {
            full.push(std::mem::replace(entry, empty()).0);
        }
        let (notice, bytes) = entry;
        *bytes += ID_BYTES * (job_id.iter().len() + spec_id.iter().len())
            + signal.as_ref().map_or(0, |name| name.len() + 3);
        notice.job_ids.extend(job_id);
        notice.spec_ids.extend(spec_id);
        notice.signals.extend(signal);
    }
    full.extend(open.into_values().map(|(notice, _)| notice));
    full
}
