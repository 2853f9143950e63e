use super::{job_filter::JobFilter, prelude::*, remote::workspace_names};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobdock count --workspace '*' --status failed --group-by type,errorCode")]
pub struct Args {
    /// Show one line for each combination of these, with commas between
    #[arg(long, value_delimiter = ',', value_name = "KEYS", value_parser = ["workspaceId", "type", "status", "errorCode"])]
    group_by: Vec<String>,
    #[command(flatten)]
    filter: JobFilter,
    #[command(flatten)]
    remote: Remote,
}

pub async fn run(args: Args) -> Exit {
    let client = args.remote.connection.client()?;
    let query = args.filter.query_with(json!({"groupBy": args.group_by.join(",")}))?;
    let counts: Value = client.get("jobs/counts", &query).await?;
    let groups = counts["items"].as_array().map_or(&[][..], Vec::as_slice);
    if args.remote.json {
        say_json(&counts);
    } else if args.group_by.is_empty() {
        say(&counts["items"][0]["count"]);
    } else if groups.is_empty() {
        eprintln!("No jobs match.");
    } else {
        let names = workspace_names(&client).await?;
        let cell = |group: &Value, key: &str| match key {
            "count" => group[key].to_string(),
            "workspaceId" => names(group[key].as_str().unwrap_or_default()),
            _ => group[key].as_str().unwrap_or("-").to_owned(),
        };
        let keys = Vec::from_iter(args.group_by.iter().map(String::as_str).chain(["count"]));
        let headings = Vec::from_iter(keys.iter().map(|key| heading(key)));
        say(table(&headings, groups.iter().map(|group| keys.iter().map(|key| cell(group, key)).collect())));
    }
    DONE
}

fn heading(key: &str) -> &'static str {
    match key {
        "workspaceId" => "WORKSPACE",
        "type" => "TYPE",
        "status" => "STATUS",
        "errorCode" => "ERROR CODE",
        _ => "COUNT",
    }
}
