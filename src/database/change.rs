//! What a transition changed, and the notice of it that goes out on the channel `jobdock`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sqlx::{
    Execute, FromRow, Row, TypeInfo,
    postgres::{PgHasArrayType, PgRow, PgTypeInfo},
};
use uuid::Uuid;

use super::Query;
use crate::model::{
    error::{Error, Result},
    id::{JobId, SpecId, WorkspaceId},
};

pub(super) const CHANNEL: &str = "jobdock";
/// Each process says here every second that it is alive.
pub(super) const PULSE_CHANNEL: &str = "jobdock_pulse";
/// NOTIFY takes under 8,000 bytes.
const PAYLOAD_BYTES: usize = 7_500;
const ID_BYTES: usize = 39;

#[derive(Default, sqlx::Type)]
#[sqlx(type_name = "jobdock.change", no_pg_array)]
pub struct Change {
    pub workspace_id: Option<WorkspaceId>,
    pub job_ids: Vec<JobId>,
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

/// A row that a transition answers. Its last column says what has changed, and is read apart.
pub trait TransitionRow: for<'row> FromRow<'row, PgRow> + Send + Unpin + 'static {}

impl<T: for<'row> FromRow<'row, PgRow> + Send + Unpin + 'static> TransitionRow for T {}

pub struct WithChanges<T>(pub T, pub Vec<Change>);

impl<T: TransitionRow> FromRow<'_, PgRow> for WithChanges<T> {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let changes: Option<_> = row.try_get(row.len() - 1)?;
        Ok(Self(T::from_row(row)?, changes.unwrap_or_default()))
    }
}

pub(super) fn with_changes<T: TransitionRow>(
    mut query: Query<'_, T>,
) -> Result<Query<'static, WithChanges<T>>> {
    let arguments = query.take_arguments().map_err(Error::internal)?.unwrap_or_default();
    Ok(sqlx::query_as_with(query.sql(), arguments))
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

impl Notice {
    fn listed_bytes(&self) -> usize {
        ID_BYTES * (self.job_ids.len() + self.spec_ids.len())
            + self.signals.iter().map(|name| name.len() + 3).sum::<usize>()
    }

    pub fn into_changes(self) -> Vec<Change> {
        let blank = || Change { workspace_id: self.workspace_id, ..Change::default() };
        let jobs = (!self.job_ids.is_empty()).then(|| Change { job_ids: self.job_ids, ..blank() });
        let specs = self.spec_ids.into_iter().map(|id| Change { spec_id: Some(id), ..blank() });
        let signals = self.signals.into_iter().map(|name| Change { signal: Some(name), ..blank() });
        jobs.into_iter().chain(specs).chain(signals).collect()
    }
}

/// Packs changes into as few notices as hold them.
pub(super) fn notices(changes: Vec<Change>, origin: Uuid) -> Vec<Notice> {
    let mut full = Vec::new();
    let mut open = BTreeMap::new();
    for Change { workspace_id, job_ids, spec_id, signal } in changes {
        let empty = || Notice { workspace_id, origin: Some(origin), ..Notice::default() };
        let notice = open.entry(workspace_id).or_insert_with(empty);
        let mut make_room = |notice: &mut Notice| {
            if notice.listed_bytes() > PAYLOAD_BYTES {
                full.push(std::mem::replace(notice, empty()));
            }
        };
        make_room(notice);
        notice.spec_ids.extend(spec_id);
        notice.signals.extend(signal);
        for id in job_ids {
            make_room(notice);
            notice.job_ids.push(id);
        }
    }
    full.extend(open.into_values());
    full
}
