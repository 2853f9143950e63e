//! The files that describe the product agree with it.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
fn the_checked_in_openapi_document_is_current() {
    let generated = stdout(jobdock().arg("openapi").output().unwrap());
    assert!(
        generated == include_str!("../../openapi/openapi.json"),
        "run: cargo run -- openapi > openapi/openapi.json"
    );
}

#[test]
fn every_reference_in_the_openapi_document_resolves() {
    let source = include_str!("../../openapi/openapi.json");
    let document: Value = serde_json::from_str(source).unwrap();
    let references = source.split("\"$ref\": \"#").skip(1).map(|rest| rest.split('"').next().unwrap());
    assert_eq!(
        references.filter(|pointer| document.pointer(pointer).is_none()).collect::<BTreeSet<_>>(),
        BTreeSet::new()
    );
    assert_eq!(document["webhooks"].as_object().unwrap().len(), 13);
}

#[test]
fn the_example_env_file_lists_every_setting() {
    let help = ["serve", "work"]
        .map(|command| stdout(jobdock().args([command, "--help"]).env("COLUMNS", "1000").output().unwrap()))
        .concat();
    let flags = help.split("[env:").skip(1).map(|rest| rest.trim_start().split(['=', ']']).next().unwrap());
    let without_flags = ["JOBDOCK_LOG", "JOBDOCK_LOG_FORMAT", "OTEL_EXPORTER_OTLP_ENDPOINT"];
    let settings: BTreeSet<_> = flags.chain(without_flags).collect();
    let listed = include_str!("../../.env.example")
        .lines()
        .filter_map(|line| Some(line.strip_prefix("#")?.split_once('=')?.0));
    assert_eq!(listed.filter(|name| !name.contains(' ')).collect::<BTreeSet<_>>(), settings);
}

#[tokio::test]
async fn the_api_docs_and_the_dashboard_load_nothing_from_elsewhere() {
    let world = World::new().await;
    for (page, base) in [("/docs", "/docs/"), ("/", "/")] {
        let html = world.anonymous().get(page).await.text;
        let links: Vec<_> = [" src=\"", " href=\""]
            .iter()
            .flat_map(|key| html.split(key).skip(1))
            .map(|rest| rest.split('"').next().unwrap())
            .collect();
        assert!(!links.is_empty());
        for link in links.into_iter().filter(|link| !link.starts_with('#')) {
            assert!(!link.contains("//"), "{link}");
            assert_eq!(world.anonymous().get(&format!("{base}{link}")).await.status, 200, "{link}");
        }
    }
    assert!(
        world
            .anonymous()
            .get("/docs/swagger-initializer.js")
            .await
            .text
            .contains(r#""validatorUrl": "none""#)
    );
}
