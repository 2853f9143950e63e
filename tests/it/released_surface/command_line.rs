use std::collections::{BTreeMap, BTreeSet};

use super::{assert_lost, assert_nothing_lost};
use crate::support::*;

/// What a command's help offers: each flag, whether it takes a value, each setting and each argument's place.
fn offers(help: &str) -> BTreeSet<String> {
    let mut offers = BTreeSet::new();
    let mut arguments = 0;
    let words_after =
        |mark| help.split(mark).skip(1).map(|rest: &str| rest.split(['=', ']']).next().unwrap());
    offers.extend(words_after("[env:").map(|name| format!("the setting {}", name.trim())));

    // Deeper lines go on with a description.
    for entry in help.lines().filter(|line| line.starts_with("  ") && !line.starts_with("       ")) {
        let (syntax, description) = entry.trim().split_once("  ").unwrap_or((entry.trim(), ""));
        if syntax.starts_with('-') {
            let aliases =
                description.split_once("[alias").map_or("", |(_, rest)| rest.split(']').next().unwrap());
            let flags = syntax.split([' ', ',']).chain(aliases.split([' ', ',']));
            let value = if syntax.contains('<') { " VALUE" } else { "" };
            offers.extend(flags.filter(|word| word.starts_with('-')).map(|flag| format!("{flag}{value}")));
        } else if syntax.starts_with(['<', '[']) {
            arguments += 1;
            offers.insert(format!("argument {arguments}"));
        }
    }
    offers
}

fn losses(command: &str, released_help: &str, current_help: &str) -> Vec<String> {
    let lost = &offers(released_help) - &offers(current_help);
    lost.into_iter().map(|offer| format!("jobdock {command} lost {offer}")).collect()
}

#[test]
fn every_released_command_flag_and_setting_still_exists() {
    for release in Release::all() {
        for (command, released_help) in release.json::<BTreeMap<String, String>>("help.json") {
            let mut help = jobdock();
            help.args(command.split_whitespace()).arg("--help").env("COLUMNS", "1000");
            assert_nothing_lost(losses(&command, &released_help, &stdout(help.output().unwrap())));
        }
    }
}

/// These two have no flag, so no help names them.
#[tokio::test]
async fn the_log_settings_still_choose_the_level_and_the_format() {
    let world = World::with(&[("JOBDOCK_LOG", "debug"), ("JOBDOCK_LOG_FORMAT", "json")]).await;
    let is_debug =
        |line: &str| serde_json::from_str::<Value>(line).is_ok_and(|entry| entry["level"] == "DEBUG");
    eventually("a debug line is logged as JSON", async || world.server.log().lines().any(is_debug)).await;
}

#[test]
fn a_lost_flag_alias_setting_or_argument_is_noticed() {
    let released: BTreeMap<String, String> = Release::numbered(1).json("help.json");
    for (command, from, to, expected) in [
        ("work", "--drain", "--linger", "lost --drain VALUE"),
        ("work", "-c, --concurrency", "    --concurrency", "lost -c VALUE"),
        ("submit", "--wait ", "--wait <SECONDS> ", "lost --wait"),
        ("submit", "  [INPUT]  ", "", "lost argument 2"),
        ("report", "[alias: --status-message]", "", "lost --status-message VALUE"),
        ("serve", "JOBDOCK_POOL_SIZE", "JOBDOCK_CONNECTIONS", "lost the setting JOBDOCK_POOL_SIZE"),
    ] {
        assert_lost(losses(command, &released[command], &released[command].replace(from, to)), expected);
    }
}
