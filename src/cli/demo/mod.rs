//! `demo`: the server, and a narrated run over its own API.

mod receiver;
mod tour;
mod workflow;

use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use super::{DONE, Exit, render::say, serve, stop_signal};
use crate::{
    client::Client,
    model::{
        access::{CreateToken, Scope},
        error::Code,
        scalar::Name,
        workspace::WorkspaceSettings,
    },
    queue::{Caller, Service},
    server::Server,
};

const DEMO: &str = "demo";

#[derive(clap::Args)]
#[group(id = "demo")]
#[command(after_help = "Examples:\n  jobdock demo\n  jobdock demo sales.xlsx --exit")]
pub struct Args {
    /// A CSV, TSV, JSON or xlsx file [default: a small sample]
    file: Option<PathBuf>,
    /// Stop after the run
    #[arg(long)]
    exit: bool,
    #[command(flatten)]
    serve: serve::Args,
}

pub async fn run(args: Args) -> Exit {
    let sample = tempfile::tempdir()?;
    let file = args.file.unwrap_or(sample.path().join("shipments.csv"));
    std::fs::write(sample.path().join("shipments.csv"), include_str!("shipments.csv"))?;
    std::fs::metadata(&file).with_context(|| format!("cannot read {}", file.display()))?;

    let mut config = args.serve.server.config(args.serve.database.bucket()?)?;
    config.address_guard.allowed.push(receiver::ADDRESS.into());
    let stopped = stop_signal()?;
    let opened = args.serve.database.open().await?;
    let server =
        Server::start(opened.database.clone(), &args.serve.database.secret(&opened)?, config).await?;

    let shown = async {
        let (own_token, agent_token) = issue_tokens(&server.service).await?;
        say(format_args!("Jobdock is listening on {}\n", server.local_url));
        tour::run(&Client::new(&server.local_url, &own_token)?.in_workspace(DEMO), &file).await?;
        let private_database = opened.embedded.as_ref().filter(|_| !args.exit).map(|embedded| &*embedded.url);
        say_how_to_go_on(
            &server.service.common.settings.public_url,
            &own_token,
            &agent_token,
            private_database,
        );
        if args.exit {
            say("The server stops now. `jobdock serve` opens the same data.");
            return DONE;
        }
        say("The server stays up. Press Ctrl-C to stop it.");
        std::future::pending().await
    };
    let exit = tokio::select! {
            exit = shown => exit,
            () = stopped => DONE,
    () = server.service.common.stopping.cancelled() => DONE,
    };
    server.stop().await;
    exit
}

/// One that can do everything, and one for an agent, which cannot release.
async fn issue_tokens(service: &Service) -> anyhow::Result<(String, String)> {
    let operator = Caller::system(DEMO);
    let created = service
        .access
        .create_workspace(
            &operator,
            WorkspaceSettings { name: Some(Name(DEMO.into())), ..Default::default() },
        )
        .await;
    created.map(drop).or_else(|error| if error.code == Code::AlreadyExists { Ok(()) } else { Err(error) })?;
    let issue = async |subject: &str, scopes: &[Scope], everywhere: bool| {
        let workspace_ids = (!everywhere).then(|| vec![Name(DEMO.into())]);
        let request = CreateToken {
            subject: Name(subject.into()),
            scopes: scopes.into(),
            workspace_ids,
            all_workspaces: Some(everywhere),
            types: None,
            expires_at: None,
        };
        service.access.create_token(&operator, request).await.map(|issued| issued.token)
    };
    let everything = [Scope::Write, Scope::Release, Scope::Work, Scope::Admin];
    Ok((issue(DEMO, &everything, true).await?, issue("demo-agent", &[Scope::Write], false).await?))
}

fn say_how_to_go_on(url: &str, token: &str, agent_token: &str, private_database: Option<&str>) {
    let server = json!({"type": "http", "url": format!("{url}/mcp?brief=true"), "headers": {"Authorization": format!("Bearer {agent_token}")}});
    let psql = private_database.map_or("jobdock psql".into(), |url| format!("psql '{url}'"));
    say(format_args!(
        "
Dashboard   {url}/   (sign in with the token below)
API docs    {url}/docs
SQL         {psql}

For the command line, with every scope:
  export JOBDOCK_URL={url}
  export JOBDOCK_TOKEN={token}

For an MCP client, which can submit but not release:
{:#}
",
        json!({"mcpServers": {"jobdock": server}})
    ));
}
