//! Loading a table in one call, and asking questions about its rows.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

const SALES: &str = "Kind;Unit Price;Sold;Count;Paid\n\
    nut;1,50;31.01.2030;10;yes\nbolt;2,25;01.02.2030;9;no\nNut_%;;15.02.2030;100;yes\n;0,25;03.01.2031;;\n";

async fn table(api: &Api, content: &str) -> Value {
    api.post("/v1/tables", json!({"name": "sample", "content": content})).await.ok()
}

async fn query(api: &Api, spec: &Value, query: Value) -> Reply {
    api.spec("POST", spec, "/query", Some(query)).await
}

/// Reads every page.
async fn all_items(api: &Api, spec: &Value, mut request: Value) -> Value {
    let mut items = Vec::new();
    loop {
        let page = query(api, spec, request.clone()).await.ok();
        items.extend_from_slice(list(&page["items"]));
        request["cursor"] = page["nextCursor"].clone();
        if request["cursor"].is_null() {
            return items.into();
        }
    }
}

#[tokio::test]
async fn each_operator_compares_as_the_columns_type_does() {
    let world = World::new().await;
    let spec = table(&world, SALES).await;
    assert_eq!(all_items(&world, &spec, json!({})).await, world.rows(&spec).await);
    for (column, op, value, rows) in [
        ("kind", "eq", json!("nut"), json!([1])),
        ("kind", "ne", json!("nut"), json!([2, 3, 4])),
        ("kind", "contains", json!("NUT"), json!([1, 3])),
        ("kind", "contains", json!("_%"), json!([3])),
        ("kind", "in", json!([]), json!([])),
        ("kind", "isNull", Value::Null, json!([4])),
        ("count", "notNull", Value::Null, json!([1, 2, 3])),
        ("count", "gt", json!(9.5), json!([1, 3])),
        ("count", "in", json!([9, "100"]), json!([2, 3])),
        ("Unit Price", "le", json!("1.500"), json!([1, 4])),
        ("unit_price", "lt", json!(1.5), json!([4])),
        ("SOLD", "ge", json!("2030-02-15"), json!([3, 4])),
        ("paid", "eq", json!(false), json!([2])),
        ("_row", "eq", json!(2), json!([2])),
    ] {
        let request = json!({"where": [{"column": column, "op": op, "value": value}], "limit": 1});
        assert_eq!(pluck(&all_items(&world, &spec, request).await, "_row"), rows, "{column} {op} {value}");
    }
}

#[tokio::test]
async fn rows_are_grouped_by_period_and_sorted_by_an_aggregate() {
    let world = World::new().await;
    let spec = table(&world, SALES).await;
    let aggregates = json!([
        {"fn": "count"}, {"fn": "sum", "column": "unit_price", "as": "total"}, {"fn": "avg", "column": "count"},
        {"fn": "max", "column": "sold"},
    ]);
    let order = json!([{"column": "avg_count", "descending": true}]);
    let request =
        json!({"groupBy": [{"column": "sold", "by": "month"}], "aggregates": aggregates, "orderBy": order});
    let expected = json!([
        {"sold": "2030-02-01", "count": 2, "total": "2.25", "avg_count": "54.5", "max_sold": "2030-02-15"},
        {"sold": "2030-01-01", "count": 1, "total": "1.50", "avg_count": "10", "max_sold": "2030-01-31"},
        {"sold": "2031-01-01", "count": 1, "total": "0.25", "avg_count": null, "max_sold": "2031-01-03"},
    ]);
    assert_eq!(all_items(&world, &spec, request).await, expected);

    let spec = table(&world, "at\n2030-12-31T23:30:00-02:00\n2031-01-01T09:00:00Z\n").await;
    let groups = json!([{"column": "at", "by": "day"}, {"column": "at", "by": "year", "as": "year"}]);
    let in_utc = all_items(&world, &spec, json!({"groupBy": groups, "aggregates": [{"fn": "count"}]})).await;
    assert_eq!(in_utc, json!([{"at": "2031-01-01", "year": "2031-01-01", "count": 2}]));
}

#[tokio::test]
async fn a_query_that_cannot_be_answered_is_refused_with_the_cause_and_the_choices() {
    let world = World::new().await;
    let spec = table(&world, SALES).await;
    let unknown = "count\"; drop table jobdock.jobs; --";
    for (field, request) in [
        ("select[1]", json!({"select": ["kind", unknown]})),
        ("where[0]", json!({"where": [{"column": unknown, "op": "isNull"}]})),
        ("groupBy[0]", json!({"groupBy": [{"column": unknown, "by": "day"}]})),
        ("aggregates[0]", json!({"aggregates": [{"fn": "sum", "column": unknown}]})),
        ("orderBy[0]", json!({"orderBy": [{"column": unknown}]})),
    ] {
        let refusal = query(&world, &spec, request).await.refused(400, "invalid_request");
        assert_has(
            &refusal,
            json!({"field": field, "choices": ["kind", "unit_price", "sold", "count", "paid"]}),
        );
    }
    let condition = |column: &str, op: &str, value: Value| json!({"where": [{"column": column, "op": op, "value": value}]});
    for (request, cause) in [
        (condition("count", "eq", json!("many")), "must be a number"),
        (condition("count", "eq", json!("1e999999")), "must be a number"),
        (condition("count", "gt", json!("1,250")), "has a comma"),
        (condition("kind", "gt", json!(9)), "holds text"),
        (condition("sold", "eq", json!("01/02/2030")), "must be a date such as"),
        (condition("kind", "eq", json!("\0")), "without NUL"),
        (condition("kind", "eq", json!(["a"])), "must be one text"),
        (condition("kind", "eq", Value::Null), "isNull finds empty values"),
        (condition("kind", "in", json!("a")), "must be a list"),
        (condition("kind", "like", json!("a")), "expected one of `eq`"),
        (json!({"aggregates": [{"fn": "sum", "column": "kind"}]}), "needs a column of numbers"),
        (json!({"aggregates": [{"fn": "max", "column": "paid"}]}), "the type of \"paid\" is boolean"),
        (json!({"aggregates": [{"fn": "avg"}]}), "column is required for avg"),
        (json!({"groupBy": [{"column": "kind", "by": "day"}]}), "needs a column of dates"),
        (json!({"groupBy": [{"column": "sold", "by": "week"}]}), "day, month or year"),
        (json!({"groupBy": ["kind"], "select": ["sold"]}), "neither in groupBy"),
        (json!({"groupBy": ["count"], "aggregates": [{"fn": "count"}]}), "the key \"count\" twice"),
        (json!({"cursor": "next"}), "must be the nextCursor"),
    ] {
        let refusal = query(&world, &spec, request).await.refused(400, "invalid_request");
        assert!(text(&refusal["detail"]).contains(cause), "{refusal}");
    }
    query(&world, &spec, json!({"groupBy": vec!["kind"; 51]})).await.refused(422, "limit_exceeded");

    let spec = table(&world, "at,Total,Total\n2030-01-31T22:30:00Z,1,2\n").await;
    for (request, cause) in [
        (condition("at", "le", json!("2030-01-31")), "needs a time of day"),
        (condition("at", "contains", json!("31T22")), "needs a column of text"),
        (condition("Total", "eq", json!(1)), "Several columns have the header"),
    ] {
        let refusal = query(&world, &spec, request).await.refused(400, "invalid_request");
        assert!(text(&refusal["detail"]).contains(cause), "{refusal}");
    }
    assert_eq!(list(&all_items(&world, &spec, condition("at", "ge", json!("2030-01-31"))).await).len(), 1);
}

#[tokio::test]
async fn a_table_whose_load_failed_says_so_until_its_next_step_has_loaded_the_other_rows() {
    let world = World::new().await;
    let spec = table(&world, "a,b\n1,2\n1,2,3\n").await;
    let count = json!({"aggregates": [{"fn": "count"}]});
    assert!(text(&query(&world, &spec, count.clone()).await.ok()["warning"]).contains("failed"));

    let mut load = spec["nextSteps"][0]["arguments"].clone();
    load["wait"] = 30.into();
    world.tool("submit_job", load).await.unwrap();
    let answer = query(&world, &spec, count).await.ok();
    assert_eq!((&answer["items"], &answer["warning"]), (&json!([{"count": 1}]), &Value::Null));
    assert_eq!(pluck(&answer["warnings"], "code"), json!(["rows_skipped"]));
}

#[tokio::test]
async fn the_warning_of_a_failed_load_outlasts_its_job() {
    let world = World::new().await;
    let spec = world.loaded("n\n1\n").await;
    let load = async |content: &'static str| {
        let file = world.upload("later", content).await;
        world.run("data_load", json!({"specId": spec["specId"], "fileId": file, "mode": "append"})).await
    };
    let failed = load("n\nmany\n").await;
    world
        .execute(
            "select jobdock.delete_jobs(workspace_id, array_agg(id)) from jobdock.jobs group by workspace_id",
        )
        .await;
    world.under(&failed, "").await.refused(404, "not_found");
    for _ in 0..2 {
        assert!(
            text(&query(&world, &spec, json!({})).await.ok()["warning"]).contains(text(&failed["jobId"]))
        );
        assert_eq!(pluck(&world.analyze(&spec).await["warnings"], "code"), json!(["load_failed"]));
    }
    load("n\n2\n").await;
    assert_eq!(world.spec("GET", &spec, "", None).await.ok()["warnings"], json!([]));
    assert_eq!(query(&world, &spec, json!({"limit": 5})).await.ok().get("warning"), None);
}

#[tokio::test]
async fn an_answer_has_the_warnings_about_the_file_and_about_the_columns_that_it_uses() {
    let world = World::new().await;
    let spec = world.loaded("town,zip,n\nAlby,00712,10\nBirk,00713,20\nTotal,,30\n").await;
    for (request, codes) in [
        (json!({"aggregates": [{"fn": "sum", "column": "n"}]}), json!(["total_row"])),
        (json!({"select": ["n"], "orderBy": [{"column": "zip"}]}), json!(["total_row", "code_like_number"])),
        (
            json!({"select": ["n"], "where": [{"column": "zip", "op": "isNull"}]}),
            json!(["total_row", "code_like_number"]),
        ),
    ] {
        assert_eq!(pluck(&query(&world, &spec, request).await.ok()["warnings"], "code"), codes);
    }
    let by_agent =
        world.tool("query_rows", json!({"specId": spec["specId"], "select": ["n"]})).await.unwrap();
    assert_eq!(pluck(&by_agent["warnings"], "code"), json!(["total_row"]));

    let file = world.upload("later", "town,zip,n\nCork,00714,10\nTotal,,25\n").await;
    world.run("data_load", json!({"specId": spec["specId"], "fileId": file, "mode": "append"})).await;
    let answer = query(&world, &spec, json!({"select": ["n"]})).await.ok();
    assert_eq!(pluck(&answer["warnings"], "code"), json!(["total_row", "doubtful_rows"]));
}

#[tokio::test]
async fn text_is_ordered_as_in_a_dictionary_and_never_by_a_number() {
    let world = World::new().await;
    let spec = world.loaded("name\nZoe\nÉmile\nada\nBo\n").await;
    let sorted = query(&world, &spec, json!({"orderBy": [{"column": "name"}]})).await.ok();
    assert_eq!(pluck(&sorted["items"], "name"), json!(["ada", "Bo", "Émile", "Zoe"]));
    for (op, value, names) in [("lt", "C", json!(["ada", "Bo"])), ("contains", "éM", json!(["Émile"]))] {
        let found =
            query(&world, &spec, json!({"where": [{"column": "name", "op": op, "value": value}]})).await.ok();
        assert_eq!(pluck(&found["items"], "name"), names);
    }
    let refusal =
        world.command(&["query", text(&spec["specId"]), "--where", "name < 10.50"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("holds text"));
}

#[tokio::test]
async fn names_and_values_that_look_like_sql_stay_text() {
    let world = World::new().await;
    let odd = "'); delete from jobdock.jobs; --";
    let spec = table(&world, &format!("select,term_1,found\n{odd},1,b\nplain,2,a\n")).await;
    let request = json!({
        "where": [{"column": "select", "op": "in", "value": [odd, "\\", "{\"}"]}],
        "groupBy": ["found"], "aggregates": [{"fn": "min", "column": "term_1", "as": odd}], "orderBy": [{"column": odd}],
    });
    assert_eq!(all_items(&world, &spec, request).await, json!([{"found": "b", odd: 1}]));
}

#[tokio::test]
async fn a_query_that_takes_too_long_is_stopped() {
    let world = World::with(&[("JOBDOCK_MAX_QUERY_SECONDS", "1")]).await;
    let spec = table(&world, SALES).await;
    let mut holder = world.pool.begin().await.unwrap();
    let lock = format!("lock table {}", text(&spec["table"]));
    sqlx::raw_sql(sqlx::AssertSqlSafe(lock)).execute(&mut *holder).await.unwrap();
    let refusal = query(&world, &spec, json!({})).await.refused(422, "limit_exceeded");
    assert!(text(&refusal["detail"]).contains("JOBDOCK_MAX_QUERY_SECONDS"));
    holder.rollback().await.unwrap();
    eventually("it is answered again", async || query(&world, &spec, json!({})).await.status == 200).await;
}

#[tokio::test]
async fn a_query_is_answered_while_a_column_gets_a_new_name() {
    let world = World::new().await;
    let spec = table(&world, "a\n1\n").await;
    for name in ["b", "c", "d", "e", "f"] {
        let rename = json!({"columns": [{"source": "a", "name": name}]});
        world.spec("PATCH", &spec, "", Some(rename)).await.ok();
        let ask_until_renamed =
            async || while query(&world, &spec, json!({})).await.ok()["items"][0][name] != 1 {};
        tokio::join!(join_all((0..4).map(|_| ask_until_renamed())), async {
            assert_eq!(world.analyze(&spec).await["columns"][0]["name"], name);
        });
    }
}

#[tokio::test]
async fn random_queries_give_page_by_page_what_counting_by_hand_does() {
    let world = World::new().await;
    let mut random = StdRng::seed_from_u64(16);
    let columns = ["a", "b", "c"];
    let cell =
        |random: &mut StdRng, most: i64| random.random_bool(0.85).then(|| random.random_range(-2..most));
    let rows: Vec<[Option<i64>; 3]> = (0..120)
        .map(|_| [Some(random.random_range(0..3)), cell(&mut random, 4), cell(&mut random, 120)])
        .collect();
    let line = |row: &[Option<i64>; 3]| {
        row.map(|cell| cell.map(|n| n.to_string()).unwrap_or_default()).join(",") + "\n"
    };
    let spec = table(&world, &format!("a,b,c\n{}", String::from_iter(rows.iter().map(line)))).await;

    for _ in 0..40 {
        let [tested, key, summed] = [(); 3].map(|()| random.random_range(0..3));
        let (op, bound) =
            (*["eq", "ne", "lt", "ge"].choose(&mut random).unwrap(), random.random_range(-1..4));
        let matching = rows.iter().filter(|row| match op {
            "eq" => row[tested] == Some(bound),
            "ne" => row[tested] != Some(bound),
            "lt" => row[tested].is_some_and(|n| n < bound),
            _ => row[tested].is_some_and(|n| n >= bound),
        });
        let descending = random.random_bool(0.5);
        let rank = |value: Option<i64>| (value.is_none(), value.map(|n| if descending { -n } else { n }));
        let mut request = json!({
            "where": [{"column": columns[tested], "op": op, "value": bound}], "limit": random.random_range(5..40),
            "select": [columns[summed]], "orderBy": [{"column": columns[key], "descending": descending}],
        });

        let mut sorted: Vec<_> = matching.collect();
        sorted.sort_by_key(|row| rank(row[key]));
        let expected: Value = sorted.iter().map(|row| json!({columns[summed]: row[summed]})).collect();
        assert_eq!(all_items(&world, &spec, request.clone()).await, expected, "{request}");

        let mut groups: BTreeMap<_, (Option<i64>, Vec<Option<i64>>)> = BTreeMap::new();
        for row in sorted {
            groups.entry(rank(row[key])).or_insert((row[key], Vec::new())).1.push(row[summed]);
        }
        let expected = groups.into_values().map(|(value, cells)| {
            let numbers = || cells.iter().flatten().copied();
            json!({
                columns[key]: value, "rows": cells.len(), "count": numbers().count(), "min": numbers().min(),
                "countDistinct": BTreeSet::from_iter(numbers()).len(), "sum": numbers().reduce(|sum, n| sum + n),
            })
        });
        let figures = ["count", "countDistinct", "sum", "min"]
            .map(|name| json!({"fn": name, "column": columns[summed], "as": name}));
        (request["select"], request["groupBy"]) = (Value::Null, json!([columns[key]]));
        request["aggregates"] = figures.into_iter().chain([json!({"fn": "count", "as": "rows"})]).collect();
        assert_eq!(all_items(&world, &spec, request.clone()).await, Value::from_iter(expected), "{request}");
    }
}

#[tokio::test]
async fn load_table_says_how_far_it_got() {
    let world = World::new().await;
    assert_has(&table(&world, SALES).await, json!({"status": "ready", "rowCount": 4, "loadError": null}));
    assert_has(&table(&world, "").await, json!({"status": "failed", "rowCount": null}));
    let ragged = table(&world, "a,b\n1,2\n3,4\n5,6\n7,8,9\n").await;
    assert_has(&ragged, json!({"rowCount": null, "pollAfterMs": null}));
    assert!(text(&ragged["loadError"]).to_lowercase().contains("line 5"), "{ragged}");

    let mut answer =
        world.tool("load_table", json!({"name": "later", "content": SALES, "wait": 0})).await.unwrap();
    while let Some(step) = answer["nextSteps"].get(0) {
        answer = world.tool(text(&step["tool"]), step["arguments"].clone()).await.unwrap();
    }
    assert!(answer["rowCount"] == 4 || list(&answer["items"]).len() == 4, "{answer}");

    let specs = world.count("jobdock.specs").await;
    let bad = json!({"name": "bad", "content": SALES, "options": {"delimiter": "ab"}});
    world.post("/v1/tables", bad).await.refused(400, "invalid_request");
    assert_eq!(world.count("jobdock.specs").await, specs);
}

#[tokio::test]
async fn the_query_command_prints_a_table() {
    let world = World::new().await;
    let spec = table(&world, SALES).await;
    let printed = |flags: &[&str]| {
        stdout(world.command(&["query", text(&spec["specId"])]).args(flags).output().unwrap())
    };
    let grouped =
        printed(&["--group-by", "sold:year", "--count", "--sum", "unit_price", "--order-by", "count:desc"]);
    assert_eq!(
        grouped,
        "sold        count  sum_unit_price\n2030-01-01  3      3.75\n2031-01-01  1      0.25\n"
    );
    for (condition, kinds) in [
        ("Unit Price>=1.5", "kind\nnut\nbolt\n"),
        ("kind = 'bolt'", "kind\nbolt\n"),
        ("kind IN nut, bolt in a box", "kind\nnut\n"),
        ("kind in (nut, 'bolt')", "kind\nnut\nbolt\n"),
        ("unit_price is null", "kind\nNut_%\n"),
    ] {
        assert_eq!(printed(&["--select", "kind", "--where", condition]), kinds, "{condition}");
    }
    for misread in ["kind = nut and count > 1", "kind = null", "kind not in nut", "kind > 9"] {
        let output = world.command(&["query", text(&spec["specId"]), "--where", misread]).output().unwrap();
        assert!(!output.status.success(), "{misread}");
    }
}
