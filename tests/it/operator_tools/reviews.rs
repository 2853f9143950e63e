use rand::prelude::*;

use crate::support::*;

async fn review_of(world: &World, result: Value) -> Value {
    let job = world.submit(json!({"requiresRelease": true})).await;
    world.complete_next(result).await;
    world.under(&job, "/review").await.ok()
}

#[tokio::test]
async fn a_later_round_says_what_has_changed_since_the_last() {
    let world = World::new().await;
    let first =
        review_of(&world, json!({"text": "Dear Sir, hello", "n": 1, "rows": [1, 2], "same": true})).await;
    assert_has(&first, json!({"canDecide": true, "canEdit": true, "changes": null}));
    let revision = world.act(&first["job"], "request-changes", json!({"note": "Warmer."})).await.ok();
    assert_has(&world.under(&revision, "/review").await.ok(), json!({"canDecide": false, "changes": null}));
    world.complete_next(json!({"same": true, "text": "Dear Ada, hello", "n": "1", "rows": [1]})).await;

    let second = world.under(&revision, "/review").await.ok();
    assert_eq!(second["feedback"][0]["note"], "Warmer.");
    let described = list(&second["changes"]["items"]).iter().map(|change| {
        let words = list(&change["words"])
            .iter()
            .map(|words| format!("{}:{}", text(&words["change"]), text(&words["text"])));
        (change["path"].to_string(), Vec::from_iter(words).join("|"))
    });
    let expected = [
        (r#"["text"]"#, "kept:Dear |removed:Sir,|added:Ada,|kept: hello"),
        (r#"["n"]"#, r#"removed:1|added:"1""#),
        (r#"["rows","2"]"#, "removed:2"),
    ];
    assert_eq!(
        std::collections::BTreeSet::from_iter(described),
        expected.map(|(path, words)| (path.to_owned(), words.to_owned())).into()
    );
}

#[tokio::test]
async fn markdown_is_read_only_where_that_hides_none_of_the_text() {
    let world = World::new().await;
    let result = json!({
        "a/b": ["# Title\n<!-- note -->"],
        "sum": "2*3*4",
        "cells": "| a | b |\n|---|---|\n| 1 | 2 | secret |",
        "cell beside a link": "<https://example.com/not-paid>\n\n| a |\n|---|\n| ok | not paid |\n",
        "sign in a cell": "| a | b |\n|---|---|\n| 1 | 2 | - |",
        "sign in a title": "Hello\n[a](b (-))",
        "table": "| a | b |\n|---|--:|\n| <https://example.com> | ![c](d.png) |\n| 1 |",
        "numbers": "1. One\n500. Two",
        "plain": "3. One\n4. [Two](x)\n\n```sh\nls\n```",
        "definition": "Hello\n\n[unused]: https://example.com/secret",
        "title": "Hello\n[a](b \"secret\")",
    });
    let markdown = review_of(&world, result).await["markdown"].take();
    assert_eq!(
        Vec::from_iter(markdown.as_object().unwrap().keys()),
        ["/a~1b/0", "/numbers", "/plain", "/table"]
    );
    let title = &markdown["/a~1b/0"];
    assert_eq!(pluck(title, "open"), json!(["h1", "mark", null, null, null, null, "pre", null, null]));
    assert_eq!((&title[2]["text"], &title[7]["text"]), (&json!("# "), &json!("<!-- note -->")));
}

#[tokio::test]
async fn markdown_keeps_every_character_of_random_texts_in_order() {
    let parts = [
        "- ", "+ ", "* ", "> ", "# ", "1. ", "2) ", "*", "**", "_", "~~", "`", "```", "\\", "&lt;", "---",
        "===",
    ];
    let parts =
        [&parts[..], &["\n", "\n", "\n\n", "\r\n", " ", "    ", "\t", "50", "é", ":", "!", "<", "(", ")"]]
            .concat();
    let mut random = StdRng::seed_from_u64(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    let mut any_text = || String::from_iter((0..14).map(|_| *parts.choose(&mut random).unwrap()));
    let texts = Vec::from_iter((0..1_000).map(|_| format!("a\n{}", any_text())));
    let markdown = review_of(&World::new().await, json!(texts)).await["markdown"].take();

    let visible = |text: &str| text.replace(char::is_whitespace, "");
    assert!(markdown.as_object().unwrap().len() > 950);
    for (pointer, pieces) in markdown.as_object().unwrap() {
        let source = &texts[pointer[1..].parse::<usize>().unwrap()];
        let shown = String::from_iter(list(pieces).iter().filter_map(|piece| piece["text"].as_str()));
        assert_eq!(visible(&shown), visible(source), "{source:?}");
    }
}

#[tokio::test]
async fn a_review_that_is_read_while_its_job_moves_on_shows_one_moment() {
    let world = World::new().await;
    for _ in 0..30 {
        let job = world.submit(json!({"requiresRelease": true})).await;
        let read_until_released = async || loop {
            let review = world.under(&job, "/review").await.ok();
            let shown = &review["job"];
            let is_held = shown["status"] == "completed" && shown["releaseStatus"] == "pending";
            assert_eq!(review["canDecide"], is_held, "{review:#}");
            if shown["releaseStatus"] == "released" {
                break;
            }
        };
        tokio::join!(futures_util::future::join_all((0..4).map(|_| read_until_released())), async {
            world.complete_next(json!({})).await;
            world.act(&job, "release", json!({})).await.ok();
        });
    }
}
