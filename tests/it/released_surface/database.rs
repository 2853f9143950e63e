//! What older replicas and operators rely on in the database.

use std::{collections::BTreeMap, fs, path::Path};

use aws_lc_rs::digest::{SHA256, digest};
use sqlx::{Connection, PgConnection};

use super::{assert_lost, assert_nothing_lost};
use crate::support::*;

const OPERATOR_FUNCTIONS: [&str; 5] = ["submit", "cancel", "retry", "release", "reject"];
const OPERATOR_VIEWS: [&str; 6] = [
    "job_overview",
    "queue_overview",
    "worker_overview",
    "pending_releases",
    "failing_deliveries",
    "usage_overview",
];
/// Older servers read these, directly or as a function's result.
const SERVER_VIEWS: [&str; 4] = ["job_rows", "spec_rows", "log_entries", "submissions"];
/// Older servers bind their attributes by position, so not even an addition is safe.
const BOUND_TYPES: [&str; 3] = ["new_job", "report", "change"];

/// A row for each column of a table or view, and one for each whole type and function.
const CATALOGUE: &str = "
    with attribute as (
        select relkind, relname::text, attnum, attname || ' ' || format_type(atttypid, atttypmod) as definition
        from pg_class join pg_attribute on attrelid = pg_class.oid
        where relnamespace = 'jobdock'::regnamespace and attnum > 0 and not attisdropped
    )
    select case relkind when 'v' then 'view' else 'table' end as kind, relname as name, definition
    from attribute where relkind in ('r', 'p', 'v')
    union all
    select 'type', relname, string_agg(definition, ', ' order by attnum)
    from attribute where relkind = 'c' group by relname
    union all
    select 'function', proname, format('(%s) returns %s', pg_get_function_arguments(oid), pg_get_function_result(oid))
    from pg_proc where pronamespace = 'jobdock'::regnamespace";

#[derive(PartialEq, sqlx::FromRow)]
struct Entry {
    kind: String,
    name: String,
    definition: String,
}

impl Entry {
    /// An operator's function may gain arguments with defaults at its end, since every call still means the same.
    fn stands_in_for(&self, promised: &Self) -> bool {
        let has_only_gained_defaults = || {
            let (arguments, result) = promised.definition.split_once(") returns ")?;
            let gained =
                self.definition.strip_prefix(arguments)?.strip_suffix(&format!(") returns {result}"))?;
            Some(gained.strip_prefix(", ")?.split(", ").all(|argument| argument.contains(" DEFAULT ")))
        };
        let is_operators = self.kind == "function" && OPERATOR_FUNCTIONS.contains(&self.name.as_str());
        self == promised
            || is_operators && self.name == promised.name && has_only_gained_defaults() == Some(true)
    }
}

async fn catalogue(database: &Database) -> Vec<Entry> {
    let mut connection = PgConnection::connect(&database.url).await.unwrap();
    sqlx::raw_sql("set search_path = jobdock").execute(&mut connection).await.unwrap();
    sqlx::query_as(CATALOGUE).fetch_all(&mut connection).await.unwrap()
}

/// All of the release's catalogue but its internal functions and types.
async fn promised(release: &Release, restored: &Database) -> Vec<Entry> {
    let called: Vec<String> = release.json("called-functions.json");
    let mut entries = catalogue(restored).await;
    entries.retain(|Entry { kind, name, .. }| match kind.as_str() {
        "function" => called.contains(name) || OPERATOR_FUNCTIONS.contains(&name.as_str()),
        "type" => BOUND_TYPES.contains(&name.as_str()),
        _ => true,
    });
    entries
}

async fn losses(promised: &[Entry], database: &Database) -> Vec<String> {
    let current = catalogue(database).await;
    let lost = promised.iter().filter(|entry| !current.iter().any(|today| today.stands_in_for(entry)));
    lost.map(|Entry { kind, name, definition }| format!("{kind} {name} lost {definition}")).collect()
}

fn migrate(database: &Database) {
    stdout(on_database(&database.url).arg("migrate").output().unwrap());
}

#[tokio::test]
async fn an_upgraded_database_keeps_its_columns_bound_types_and_called_functions() {
    for release in Release::all() {
        let database = release.restore("").await;
        let promised = promised(&release, &database).await;
        migrate(&database);
        assert_nothing_lost(losses(&promised, &database).await);
    }
}

#[tokio::test]
async fn a_new_database_has_all_that_older_servers_and_operators_use() {
    let database = Database::create();
    migrate(&database);
    for release in Release::all() {
        let mut promised = promised(&release, &release.restore("").await).await;
        promised.retain(|Entry { kind, name, .. }| match kind.as_str() {
            "view" => OPERATOR_VIEWS.contains(&name.as_str()) || SERVER_VIEWS.contains(&name.as_str()),
            // These belong to the specs of the recorded database.
            "table" => !name.starts_with("data_") && !name.starts_with("search_"),
            _ => true,
        });
        assert_nothing_lost(losses(&promised, &database).await);
    }
}

#[tokio::test]
async fn a_lost_column_a_changed_signature_and_a_grown_type_are_noticed() {
    let release = Release::all().next().unwrap();
    let promised = promised(&release, &release.restore("").await).await;
    let damage = "
        alter table jobdock.members drop column scopes;
        alter table jobdock.tokens alter subject type varchar(10);
        alter view jobdock.usage_overview rename column day to date;
        alter type jobdock.report add attribute colour text;
        alter function jobdock.reap rename to reap_leases;
        drop function jobdock.cancel;
        create function jobdock.cancel(job_id uuid) returns boolean return true;
        alter table jobdock.members add column colour text;
        alter function jobdock.end_jobs rename to finish_jobs";
    let losses = losses(&promised, &release.restore(damage).await).await;

    let expected = [
        "table members lost scopes text[]",
        "table tokens lost subject text",
        "view usage_overview lost day date",
        "type report lost",
        "function reap lost",
        "function cancel lost (job_id uuid) returns text",
    ];
    assert_eq!(losses.len(), expected.len(), "a new column or an internal name is no loss: {losses:#?}");
    for loss in expected {
        assert_lost(losses.clone(), loss);
    }
}

/// A server refuses a database whose applied migrations differ from its own.
#[test]
fn no_released_migration_is_edited_renamed_or_removed() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
    for release in Release::all() {
        for (name, checksum) in release.json::<BTreeMap<String, String>>("migrations.json") {
            let bytes = fs::read(folder.join(&name)).unwrap_or_else(|_| panic!("{name} is gone"));
            assert_eq!(
                hex::encode(digest(&SHA256, &bytes)),
                checksum,
                "{name} was edited: add a migration instead"
            );
        }
    }
}
