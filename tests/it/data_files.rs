use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/files/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Each loaded row, with its cells as PostgreSQL casts them to text.
async fn cells(world: &World, spec: &Value) -> Vec<Value> {
    let columns: Vec<_> =
        list(&spec["columns"]).iter().map(|column| format!("\"{}\"::text", text(&column["name"]))).collect();
    world
        .sql(&format!("select array[{}] from {} order by _row", columns.join(", "), text(&spec["table"])))
        .await
}

async fn check_case(world: &World, name: &str, expected: &Value) {
    let request = json!({"name": name, "fileId": world.upload(name, fixture(name)).await, "options": expected["options"]});
    let spec = world.analyze(&world.post("/v1/specs", request).await.ok()).await;
    let outcome = if spec["status"] == "ready" {
        world.ended(&json!({"jobId": spec["lastJobId"]})).await
    } else {
        spec.clone()
    };
    if let Some(cause) = expected["errorNames"].as_str() {
        return assert!(text(&outcome["error"]).contains(cause), "{name}: {outcome}");
    }
    assert_eq!(
        (&outcome["error"], &pluck(&spec["columns"], "type")),
        (&Value::Null, &expected["types"]),
        "{name}"
    );
    let rows = cells(world, &spec).await;
    let found = json!({"names": pluck(&spec["columns"], "name"), "rowCount": rows.len(), "lastRow": rows.last(), "rows": rows});
    for key in ["names", "rows", "rowCount", "lastRow"].into_iter().filter(|key| expected.get(key).is_some())
    {
        assert_eq!(found[key], expected[key], "{name}");
    }
    if let Some(column) = expected["warningNames"].as_str() {
        assert!(pluck(&spec["warnings"], "message").to_string().contains(column), "{name}");
    }
}

#[tokio::test]
async fn files_that_other_loaders_misread_give_their_right_results() {
    let world = World::new().await;
    let cases: Value = serde_json::from_slice(&fixture("expected.json")).unwrap();
    for (name, expected) in cases.as_object().unwrap() {
        check_case(&world, name, expected).await;
        if let Some(settled) = expected.get("withOptions") {
            check_case(&world, name, settled).await;
        }
    }
}

#[tokio::test]
async fn a_workbook_is_loaded_unless_it_unpacks_beyond_the_limit() {
    let world = World::new().await;
    let types = json!(["text", "bigint", "numeric", "boolean", "date"]);
    check_case(
        &world,
        "stock.xlsx",
        &json!({"names": ["part", "count", "price", "checked", "due"], "types": types}),
    )
    .await;
    check_case(&world, "stock.xlsx", &json!({"options": {"sheet": "Nowhere"}, "errorNames": "Sites"})).await;
    let strict = World::with(&[("JOBDOCK_MAX_WORKBOOK_BYTES", "500")]).await;
    check_case(&strict, "stock.xlsx", &json!({"errorNames": "500 bytes"})).await;
}

fn random_cell(kind: &str, rng: &mut StdRng) -> String {
    let date = format!(
        "{}-{:02}-{:02}",
        rng.random_range(1000..3000),
        rng.random_range(1..13),
        rng.random_range(1..29)
    );
    let time = format!("{date} {:02}:07:09.{}1", rng.random_range(0..24), rng.random_range(0..99_999));
    let pieces = [
        "a", "é", "売", ",", ";", "\"", "\n", "\r\n", "\t", " ", "\\", "\\N", "=1+1", "o'", "-", "@", "NULL",
        "007",
    ];
    match kind {
        "boolean" => rng.random_bool(0.5).to_string(),
        "bigint" => rng.random::<i64>().to_string(),
        "numeric" => format!("{}.{}0", rng.random::<i128>(), rng.random::<u64>()),
        "date" => date,
        "timestamp" => time,
        "timestamptz" => format!("{time}+00"),
        "uuid" => uuid::Uuid::from_u128(rng.random()).to_string(),
        "jsonb" => format!(r#"{{"n": {}, "s": "a\"b"}}"#, rng.random::<u128>()),
        _ => (0..rng.random_range(0..4)).map(|_| *pieces.choose(rng).unwrap()).chain(["x"]).collect(),
    }
}

#[tokio::test]
async fn random_tables_go_through_load_export_and_load_unchanged() {
    let world = World::new().await;
    let all =
        ["boolean", "bigint", "numeric", "date", "timestamp", "timestamptz", "uuid", "jsonb", "text", "text"];
    for seed in 0..12 {
        let mut rng = StdRng::seed_from_u64(seed);
        let kinds: Vec<_> = (0..rng.random_range(2..8)).map(|_| *all.choose(&mut rng).unwrap()).collect();
        // The first row and the first column are full, so that every type shows and no row is empty.
        let table: Vec<Vec<_>> = (0..rng.random_range(1..30))
            .map(|row| {
                let cells = kinds.iter().enumerate();
                cells
                    .map(|(column, kind)| {
                        (row == 0 || column == 0 || rng.random_bool(0.8)).then(|| random_cell(kind, &mut rng))
                    })
                    .collect()
            })
            .collect();
        let quoted = |cell: &Option<String>| {
            cell.as_ref().map_or(String::new(), |cell| format!("\"{}\"", cell.replace('"', "\"\"")))
        };
        let header = (0..kinds.len()).map(|column| format!("c{column}")).collect::<Vec<_>>().join(",");
        let lines = table.iter().map(|row| row.iter().map(quoted).collect::<Vec<_>>().join(","));
        let spec = world.loaded(&[header].into_iter().chain(lines).collect::<Vec<_>>().join("\n")).await;
        assert_eq!(
            (pluck(&spec["columns"], "type"), json!(cells(&world, &spec).await)),
            (json!(kinds), json!(table)),
            "seed {seed}"
        );

        for format in ["csv", "jsonl"] {
            let export = world.run("data_export", json!({"specId": spec["specId"], "format": format})).await;
            let load = world.run("data_load", json!({"specId": spec["specId"], "fileId": export["outputFiles"][0]["fileId"], "mode": "replace"})).await;
            assert_eq!(
                (&load["error"], json!(cells(&world, &spec).await)),
                (&Value::Null, json!(table)),
                "seed {seed}, {format}"
            );
        }
    }
}
