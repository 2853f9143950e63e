//! What the commands that are clients of a server share.

use std::{
    io::Read,
    time::{Duration, Instant},
};

use anyhow::Context;
use serde_json::Value;

use crate::client::{self, Client, Json, Page};

/// How long a server that was reached may be away, as during an upgrade.
const LONGEST_OUTAGE: Duration = Duration::from_mins(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The server
    #[arg(long, env = "JOBDOCK_URL", default_value = "http://127.0.0.1:8080")]
    url: String,
    /// From `jobdock token create`
    #[arg(long, env = "JOBDOCK_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A workspace's name or id, if the token has several. `list`, `count` and `bulk` take '*' for all
    #[arg(long, env = "JOBDOCK_WORKSPACE")]
    workspace: Option<String>,
}

impl Connection {
    pub fn client(&self) -> anyhow::Result<Client> {
        anyhow::ensure!(
            url::Url::parse(&self.url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")),
            "JOBDOCK_URL or --url must be a URL that begins with http:// or https://"
        );
        let token = self.token.as_deref().filter(|token| !token.is_empty());
        let token =
            token.context("there is no token. Set JOBDOCK_TOKEN to one from `jobdock token create`")?;
        let client = Client::new(&self.url, token)?;
        Ok(self.workspace.iter().fold(client, |client, workspace| client.in_workspace(workspace)))
    }

    pub fn names_all_workspaces(&self) -> bool {
        self.workspace.as_deref() == Some("*")
    }
}

#[derive(clap::Args)]
pub struct Remote {
    /// Print the server's JSON, for scripts
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub connection: Connection,
}

/// Calls again while the server is away, but not past the deadline.
pub async fn through_outage<T, Call: Future<Output = Result<T, client::Error>>>(
    deadline: Option<Instant>,
    call: impl Fn() -> Call,
) -> Result<T, client::Error> {
    let latest = Instant::now() + LONGEST_OUTAGE;
    let deadline = deadline.map_or(latest, |deadline| deadline.min(latest));
    loop {
        match call().await {
            Err(error) if error.is_transient() && Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            answered => return answered,
        }
    }
}

/// JSON as it is typed, or from the file after an `@`, or from stdin for `-`.
pub fn json_argument(argument: &str) -> Result<Json, String> {
    let mut text = argument.to_owned();
    if argument == "-" {
        text.clear();
        std::io::stdin().read_to_string(&mut text).map_err(|cause| format!("cannot read stdin: {cause}"))?;
    } else if let Some(path) = argument.strip_prefix('@') {
        text = std::fs::read_to_string(path).map_err(|cause| format!("cannot read {path}: {cause}"))?;
    }
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| format!("it is not JSON: {cause}"))
}

/// The error, and what to do about it.
pub fn explain(error: &anyhow::Error) -> String {
    let advice = match error.downcast_ref::<client::Error>() {
        Some(client::Error::Transport(_)) => {
            "Is `jobdock serve` running, and does JOBDOCK_URL or --url name it?"
        }
        Some(refusal) => match refusal.code() {
            Some("unauthorized") => "Set JOBDOCK_TOKEN to a token from `jobdock token create`.",
            Some("forbidden" | "held") => "Use a token that may do this: see `jobdock token create --help`.",
            Some("workspace_required") => "Pass --workspace NAME, or set JOBDOCK_WORKSPACE.",
            Some("unknown_type") => {
                "`jobdock work TYPE` creates a missing type, if its token has admin over all workspaces. A token with types sees only those."
            }
            _ => "",
        },
        None => "",
    };
    format!("{error:#}\n{advice}").trim_end().to_owned()
}

/// Gives a workspace's name for its id. Any beyond the first thousand go by their ids.
pub async fn workspace_names(client: &Client) -> anyhow::Result<impl Fn(&str) -> String> {
    let page: Page<Value> = client.in_no_workspace().get("workspaces", &[("limit", 1000)]).await?;
    Ok(move |id: &str| {
        let workspace = page.items.iter().find(|workspace| workspace["workspaceId"] == id);
        workspace.and_then(|workspace| workspace["name"].as_str()).unwrap_or(id).to_owned()
    })
}
