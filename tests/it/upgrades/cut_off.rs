//! On PostgreSQL 15.20, release 2 upgrades a database of release 1 as far as migration 12. It then fails with
//! `cannot alter table "jobs" because function again(jobs,text,text) uses its row type`, and leaves it there.

use std::{collections::BTreeMap, fs, path::Path};

use aws_lc_rs::digest::{SHA384, digest};

use super::{Upgraded, stored_data::assert_reads_are_as_recorded};
use crate::support::*;

/// Applies the migrations that succeeded, and notes each as release 2 does. The functions are still release 1's.
fn first_half_of_the_upgrade() -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
    let mut statements = String::from("set search_path = jobdock, pg_temp; set check_function_bodies = on;");
    for name in Release::numbered(2).json::<BTreeMap<String, String>>("migrations.json").keys() {
        let (version, title) = name.trim_end_matches(".sql").split_once('_').unwrap();
        if (5..=12).contains(&version.parse().unwrap()) {
            let migration = fs::read_to_string(folder.join(name)).unwrap();
            let (description, checksum) = (title.replace('_', " "), digest(&SHA384, migration.as_bytes()));
            statements += &format!(
                "{migration}
                insert into jobdock.migrations (version, description, success, checksum, execution_time)
                values ({version}, '{description}', true, decode('{}', 'hex'), 0);",
                hex::encode(checksum)
            );
        }
    }
    statements
}

#[tokio::test]
async fn an_upgrade_that_release_2_left_half_done_is_finished() {
    let release = Release::numbered(1);
    let upgraded = Upgraded::start(&release, &first_half_of_the_upgrade(), "0").await;
    assert_reads_are_as_recorded(&upgraded, &release).await;

    upgraded.complete(upgraded.lease_on("processing"), json!(7)).await;
    upgraded.complete(&upgraded.claim_named("urgent").await, json!(8)).await;
}
