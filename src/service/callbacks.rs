//! URLs by which an outside service gives a job a step.

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};

use super::{Service, files::bad_link};
use crate::{
    auth::{Link, Tenant},
    model::{error::Result, id::JobId, json::Json},
};

/// A callback ends with its job. A fixed expiry makes its URL the same each time.
const NEVER: DateTime<Utc> =
    NaiveDate::from_ymd_opt(9999, 1, 1).expect("a real date").and_time(NaiveTime::MIN).and_utc();

impl Service {
    pub(super) fn callback_url(&self, tenant: Tenant, job: JobId, place: i32) -> String {
        let link = self.keys.sign_link_until(&Link::Callback { workspace: tenant.id(), job, place }, NEVER);
        self.url(format_args!("/v1/callbacks/{link}"))
    }

    pub async fn answer_callback(&self, link: &str, answer: Json) -> Result<()> {
        let Link::Callback { workspace, job, place } = self.read_link(link)? else {
            return Err(bad_link());
        };
        answer.check("body", self.limits().payload())?;
        self.store.answer_callback(self.system_tenant(workspace).await?, job, place, &answer).await
    }
}
