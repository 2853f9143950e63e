//! Edits beside what people do with a spec's table in SQL.

use sqlx::AssertSqlSafe;

use super::{append, applied, edit, retype, values};
use crate::support::*;

async fn on_table(world: &World, spec: &Value, statements: &str) {
    world.execute(&statements.replace("TABLE", text(&spec["table"]))).await;
}

#[tokio::test]
async fn rows_that_were_changed_in_sql_are_not_overwritten_from_the_file() {
    let world = World::new().await;
    for (change, expected) in [
        ("update TABLE set n = 5 where n = 1", json!(["5", "2"])),
        ("update TABLE set n = n + 1", json!(["2", "3"])),
        ("delete from TABLE where n = 1", json!(["2"])),
        ("insert into TABLE (n) values (3)", json!(["1", "2", "3"])),
        ("truncate TABLE; insert into TABLE (n) values (7), (8)", json!(["7", "8"])),
        ("alter table TABLE alter n type bigint using n * 100", json!(["100", "200"])),
        (
            "alter table TABLE disable trigger all; update TABLE set n = 6; alter table TABLE enable trigger all",
            json!(["6", "6"]),
        ),
        ("set local session_replication_role = replica; update TABLE set n = 4", json!(["4", "4"])),
        ("drop trigger note_changed_rows on TABLE; update TABLE set n = 9", json!(["9", "9"])),
    ] {
        let spec = world.loaded("n\n1\n2\n").await;
        assert_eq!(world.spec("GET", &spec, "", None).await.ok()["readsFileAgain"], true);
        on_table(&world, &spec, change).await;
        assert_eq!(applied(&world, &spec, retype("n", "text")).await["readsFileAgain"], false);
        assert_eq!(values(&world, &spec, "n").await, expected);
    }
}

#[tokio::test]
async fn a_role_that_may_only_write_to_the_table_is_noticed_too() {
    let world = World::new().await;
    let spec = world.loaded(&format!("n,pad\n{}", "1,some text\n".repeat(100_000))).await;
    let as_stranger =
        "grant usage on schema jobdock to pg_monitor; grant select, update on TABLE to pg_monitor;
        set local role pg_monitor; update TABLE set n = 5 where _row = 1";
    on_table(&world, &spec, as_stranger).await;
    applied(&world, &spec, retype("n", "text")).await;
    assert_eq!(values(&world, &spec, "n").await[0], "5");
}

#[tokio::test]
async fn a_table_that_was_restored_from_a_dump_is_still_read_again() {
    let world = World::new().await;
    let spec = world.loaded("price\n1.250\n").await;
    let programs = world.sql("select setting from pg_config where name = 'BINDIR'").await.remove(0);
    let tool = |name: &str| std::process::Command::new(format!("{}/{name}", text(&programs)));
    let dump =
        tool("pg_dump").args(["--clean", "--table", text(&spec["table"]), &world.database.url]).output();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, stdout(dump.unwrap())).unwrap();
    stdout(
        tool("psql")
            .args(["-X", "-v", "ON_ERROR_STOP=1", "-d", &world.database.url, "-f"])
            .arg(file.path())
            .output()
            .unwrap(),
    );

    applied(&world, &spec, json!({"options": {"decimalMark": ","}})).await;
    assert_eq!(values(&world, &spec, "price").await, json!([1250]));
}

#[tokio::test]
async fn two_writers_in_sql_do_not_wait_for_each_other() {
    let world = World::new().await;
    let spec = world.loaded("n\n1\n2\n").await;
    let update = format!("begin; update {} set n = 5 where n = 1", text(&spec["table"]));
    let first = world.pool.begin_with(AssertSqlSafe(update)).await.unwrap();
    on_table(&world, &spec, "set local lock_timeout = '5s'; update TABLE set n = 6 where n = 2").await;
    first.rollback().await.unwrap();
    applied(&world, &spec, retype("n", "text")).await;
    assert_eq!(values(&world, &spec, "n").await, json!(["1", "6"]));
}

#[tokio::test]
async fn a_column_that_was_added_in_sql_keeps_its_values_through_any_edit() {
    let world = World::new().await;
    let additions = r#"alter table TABLE add "Checked by" text default 'Kim\t"', add tags int[] default '{1,NULL}',
            add twice bigint generated always as (_row * 2) stored, add seen timestamptz default '2030-01-01 10:00+02';
        create or replace function public.forget() returns trigger language plpgsql
            as 'begin new.tags := null; return new; end';
        create trigger forget before insert on TABLE for each row execute function public.forget();
        create trigger insist before insert on TABLE for each row execute function public.forget();
        alter table TABLE enable always trigger insist"#;
    for change in [
        retype("n", "text"),
        json!({"columns": [{"source": "mail", "mask": true}]}),
        json!({"columns": [{"source": "mail", "drop": true}, {"source": "n", "name": "count"}]}),
        json!({"options": {"nullWords": ["2", "{1,NULL}"]}}),
    ] {
        let spec = world.loaded("mail,n\nada@x.org,1\nbob@x.org,2\n").await;
        on_table(&world, &spec, additions).await;
        let own = format!(
            r#"select (_row, "Checked by", tags, twice, seen) from {} order by _row"#,
            text(&spec["table"])
        );
        let before = world.sql(&own).await;
        applied(&world, &spec, change.clone()).await;
        assert_eq!(world.sql(&own).await, before, "{change}");
    }
    assert_eq!(world.count("pg_trigger where tgname = 'forget' and tgenabled = 'O'").await, 4);
    assert_eq!(world.count("pg_trigger where tgname = 'insist' and tgenabled = 'A'").await, 4);
}

#[tokio::test]
async fn an_edit_that_something_in_sql_stands_in_the_way_of_fails_and_changes_nothing() {
    let world = World::new().await;
    for (addition, change) in [
        ("create view public.counts as select n from TABLE", retype("n", "text")),
        ("create table public.notes (of_row bigint references TABLE)", retype("n", "text")),
        ("alter table TABLE add check (n > 0)", retype("n", "text")),
        ("create unique index on TABLE (mail)", json!({"columns": [{"source": "mail", "mask": true}]})),
        (
            "alter table TABLE add note text default 'x'",
            json!({"columns": [{"source": "n", "name": "note"}]}),
        ),
    ] {
        let spec = world.loaded("mail,n\nada@x.org,1\nbob@x.org,2\n").await;
        let rows = world.rows(&spec).await;
        on_table(&world, &spec, addition).await;
        edit(&world, &spec, change).await.ok();
        assert_eq!(world.analyze(&spec).await["errorDetails"]["code"], "incompatible_edit", "{addition}");
        assert_eq!(world.rows(&spec).await, rows);
    }
}

#[tokio::test]
async fn a_report_that_began_before_an_edit_sees_all_the_rows() {
    let world = World::new().await;
    for is_appended in [false, true] {
        let spec = world.loaded("n\n1\n2\n").await;
        if is_appended {
            append(&world, &spec, "n\n4\n").await;
        }
        let mut report =
            world.pool.begin_with("begin isolation level repeatable read; select").await.unwrap();
        applied(&world, &spec, retype("n", "numeric")).await;
        let sum = AssertSqlSafe(format!("select sum(n)::int from {}", text(&spec["table"])));
        let sum: Option<i32> = sqlx::query_scalar(sum).fetch_one(&mut *report).await.unwrap();
        assert_eq!(sum, Some(if is_appended { 7 } else { 3 }));
    }
}

#[tokio::test]
async fn a_spec_is_not_deleted_while_anything_depends_on_its_table() {
    let world = World::new().await;
    for (dependent, removal) in [
        ("create view public.theirs as select n from TABLE", "drop view public.theirs"),
        (
            "create materialized view public.theirs as select 1 from TABLE",
            "drop materialized view public.theirs",
        ),
        ("create table public.theirs (of_row bigint references TABLE)", "drop table public.theirs"),
        ("create function public.theirs(TABLE) returns int return 1", "drop function public.theirs"),
    ] {
        let spec = world.loaded("n\n1\n").await;
        on_table(
            &world,
            &spec,
            "alter table TABLE add check (n > 0), add twice bigint generated always as (n * 2) stored",
        )
        .await;
        on_table(&world, &spec, dependent).await;
        world.spec("DELETE", &spec, "", None).await.refused(409, "in_use");
        assert_eq!(values(&world, &spec, "n").await, json!([1]));
        world.execute(removal).await;
        world.spec("DELETE", &spec, "", None).await.ok();
    }
}

#[tokio::test]
async fn a_deleted_workspace_takes_its_rows_along_but_not_the_operators_view() {
    let world = World::new().await;
    let spec = world.loaded("n\n1\n").await;
    on_table(&world, &spec, "create view public.theirs as select n from TABLE union all select 7").await;
    world.root.call("DELETE", "/v1/workspaces/main", None).await.ok();
    eventually("its rows are gone", async || world.sql("select n from public.theirs").await == [7]).await;
}
