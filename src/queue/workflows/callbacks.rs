//! URLs by which an outside service gives a job a step.

use chrono::{NaiveDate, NaiveTime};

use super::Workflows;
use crate::{
    auth::Link,
    queue::{access::bad_link, prelude::*},
};

/// A callback ends with its job. A fixed expiry makes its URL the same each time.
const NEVER: DateTime<Utc> =
    NaiveDate::from_ymd_opt(9999, 1, 1).expect("a real date").and_time(NaiveTime::MIN).and_utc();

impl Workflows {
    pub(in crate::queue) fn callback_url(&self, tenant: Tenant, job: JobId, place: i32) -> String {
        self.common.signed_url("callbacks", &Link::Callback { workspace: tenant.id(), job, place }, NEVER)
    }

    pub async fn answer_callback(&self, link: &str, answer: Json) -> Result<()> {
        let Link::Callback { workspace, job, place } = self.access.read_link(link)? else {
            return Err(bad_link());
        };
        answer.check("body", self.common.limits().payload())?;
        self.store.answer_callback(self.access.system_tenant(workspace).await?, job, place, &answer).await
    }
}
