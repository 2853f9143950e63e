//! The times of cron expressions, above all when clocks change.

use chrono::{DateTime, TimeDelta, Utc};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

async fn times(api: &Api, cron: &str, zone: &str, after: &str, count: usize) -> Vec<DateTime<Utc>> {
    let query = [("cron", cron), ("timeZone", zone), ("after", after), ("count", &count.to_string())];
    let answer = Reply::to(api.request("GET", "/v1/schedule-times").query(&query)).await.ok();
    list(&answer["times"]).iter().map(super::time).collect()
}

/// In 2021, New York's clocks go forward at 07:00 UTC on 14 March, and back at 06:00 UTC on 7 November.
#[tokio::test]
async fn a_time_that_is_skipped_runs_after_the_gap_and_one_that_repeats_runs_once() {
    let world = World::new().await;
    for (cron, zone, after, expected) in [
        ("30 2 * * *", "America/New_York", "03-13T12:00", "03-14T07:00 03-15T06:30"),
        ("0,30 2,3 * * *", "America/New_York", "03-13T12:00", "03-14T07:00 03-14T07:30 03-15T06:00"),
        ("0 */2 * * *", "America/New_York", "03-14T05:00", "03-14T07:00 03-14T08:00"),
        ("30 1 * * *", "America/New_York", "11-06T12:00", "11-07T05:30 11-08T06:30"),
        ("30 1 * * *", "America/New_York", "11-07T06:10", "11-08T06:30"),
        ("*/30 1 * * *", "America/New_York", "11-06T12:00", "11-07T05:00 11-07T05:30 11-08T06:00"),
        // Every hour: these follow elapsed time.
        ("30 * * * *", "America/New_York", "03-14T06:00", "03-14T06:30 03-14T07:30 03-14T08:30"),
        (
            "*/30 * * * *",
            "America/New_York",
            "11-07T05:10",
            "11-07T05:30 11-07T06:00 11-07T06:30 11-07T07:00",
        ),
        ("@hourly", "America/New_York", "11-07T04:00", "11-07T05:00 11-07T06:00 11-07T07:00"),
        // Midnight does not exist, and a change of half an hour.
        ("@daily", "America/Havana", "03-13T12:00", "03-14T05:00 03-15T04:00"),
        ("15 2 * * *", "Australia/Lord_Howe", "10-02T00:00", "10-02T15:30 10-03T15:15"),
        // Either day field, names in any case, Sunday as 7, and a step from a number.
        ("0 0 13 * fri", "utc", "01-07T00:00", "01-08T00:00 01-13T00:00 01-15T00:00"),
        (" 0  0 * Jan 7 ", "UTC", "01-01T00:00", "01-03T00:00 01-10T00:00"),
        ("5/30 0 * * *", "UTC", "01-01T00:00", "01-01T00:05 01-01T00:35"),
    ] {
        let expected: Vec<_> = expected.split(' ').collect();
        let found = times(&world, cron, zone, &format!("2021-{after}:00Z"), expected.len()).await;
        let found: Vec<_> = found.iter().map(|time| time.format("%m-%dT%R").to_string()).collect();
        assert_eq!(found, expected, "{cron} in {zone}");
    }
}

/// PostgreSQL has its own copy of the time zones, and works out each minute's local time without the cron library.
#[tokio::test]
async fn around_changes_of_clocks_the_times_are_those_that_the_rules_give_minute_by_minute() {
    let changes = [
        ("America/New_York", "2024-03-10"),
        ("America/New_York", "2024-11-03"),
        ("Europe/Dublin", "2024-10-27"),
        ("America/Havana", "2024-03-10"),
        ("America/Havana", "2024-11-03"),
        ("America/Santiago", "2024-04-07"),
        ("Australia/Lord_Howe", "2024-04-07"),
        ("Australia/Lord_Howe", "2024-10-06"),
        ("Antarctica/Troll", "2024-03-31"),
        ("Antarctica/Troll", "2024-10-27"),
        ("Pacific/Chatham", "2024-09-29"),
        ("Pacific/Apia", "2011-12-30"),
    ];
    let world = World::new().await;
    let mut rng = StdRng::seed_from_u64(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    for (zone, day) in changes.repeat(5) {
        let join = |numbers: Vec<&u32>| numbers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let minutes = join([0, 15, 30, 45, 59].sample(&mut rng, 2).collect());
        let hours = if rng.random_bool(0.3) {
            "*".into()
        } else {
            join([0, 1, 2, 3, 23].sample(&mut rng, 2).collect())
        };
        let start = format!("{day}T00:00:00Z").parse::<DateTime<Utc>>().unwrap()
            - TimeDelta::minutes(rng.random_range(900..1500));
        let matches = |local: &str| match hours.as_str() {
            "*" => format!("extract(minute from {local}) in ({minutes})"),
            _ => format!(
                "extract(minute from {local}) in ({minutes}) and extract(hour from {local}) in ({hours})"
            ),
        };
        // A fixed time runs at the first minute by which the clock has reached it.
        let is_due = match hours.as_str() {
            "*" => matches("local"),
            _ => format!(
                "exists (select from generate_series(reached + '1 minute', local, '1 minute') passed where {})",
                matches("passed")
            ),
        };
        let expected = world
            .sql(&format!(
                "select at from (
                    select at, at at time zone '{zone}' as local,
                        max(at at time zone '{zone}') over (order by at rows between unbounded preceding and 1 preceding)
                            as reached
                    from generate_series(timestamptz '{start}', timestamptz '{start}' + '72 hours', '1 minute') at
                ) minute where reached is not null and {is_due} order by at"
            ))
            .await;
        let expected: Vec<_> = expected.iter().map(super::time).collect();
        let cron = format!("{minutes} {hours} * * *");
        let found = times(&world, &cron, zone, &start.to_rfc3339(), expected.len()).await;
        assert_eq!(found, expected, "{cron} in {zone} after {start}");
    }
}

#[tokio::test]
async fn in_every_zone_each_time_is_later_than_the_last() {
    let world = World::new().await;
    let zones = "select min(name) from pg_timezone_names where name ~ '^(Af|Am|As|Atl|Au|Eu|Pac)\\w+/' group by abbrev, utc_offset";
    for zone in world.sql(zones).await {
        let found = times(&world, "30 0,2 * * *", text(&zone), "2024-01-01T00:00:00Z", 730).await;
        let longest = TimeDelta::hours(24);
        assert!(found.windows(2).all(|pair| pair[0] < pair[1] && pair[1] - pair[0] <= longest), "{zone}");
        assert_eq!(found.len(), 730);
    }
}
