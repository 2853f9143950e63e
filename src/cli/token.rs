use chrono::{TimeDelta, Utc};

use super::{prelude::*, settings::DatabaseSettings};
use crate::model::{
    access::{CreateToken, RevokeToken, Scope},
    arguments::from_text,
    id::TokenId,
    page::PageRequest,
    scalar::{Limit, Name, Time},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Issue a token, and print it alone
    #[command(after_help = "Examples:
  jobdock token create --subject report-agent --scopes write --workspace acme
  jobdock token create --subject renderer --scopes work --types render,thumbnail --all-workspaces
  jobdock token create --subject ops --scopes admin,write,release,work --all-workspaces --expires 12h")]
    Create(Create),
    /// Print the newest 1,000 grants as JSON
    List(DatabaseSettings),
    /// Revoke a token, by the tokenId that `list` shows
    Revoke {
        token_id: TokenId,
        /// Also the tokens that were issued with it, those that were issued with them, and so on
        #[arg(long)]
        with_issued: bool,
        #[command(flatten)]
        database: DatabaseSettings,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("reach").required(true))]
pub struct Create {
    /// Who holds it. Jobs and decisions are recorded under this name
    #[arg(long)]
    subject: String,
    /// What it may do, with commas between
    #[arg(long, required = true, value_delimiter = ',', ignore_case = true)]
    scopes: Vec<Scope>,
    /// A workspace's name or id; repeat it for several
    #[arg(long, group = "reach")]
    workspace: Vec<String>,
    /// Every workspace, future ones included
    #[arg(long, group = "reach")]
    all_workspaces: bool,
    /// Only these job types, with commas between [default: all]
    #[arg(long, value_delimiter = ',')]
    types: Option<Vec<String>>,
    /// How long it lasts, such as 30m, 12h or 1y
    #[arg(long, default_value = "90d", value_parser = humantime::parse_duration)]
    expires: Duration,
    #[command(flatten)]
    database: DatabaseSettings,
}

pub async fn run(command: Command) -> Exit {
    match command {
        Command::Create(args) => {
            let lifetime =
                TimeDelta::from_std(args.expires).ok().filter(|lifetime| lifetime.num_days() <= 36_525);
            let lifetime = lifetime.context("--expires may be 100 years at most")?;
            let workspaces = names("--workspace", &args.workspace)?;
            let types = args.types.map(|types| names("--types", &types)).transpose()?;
            let issued = args.database.operate(async |service, operator| {
                let request = CreateToken {
                    subject: from_text("--subject", &args.subject)?,
                    scopes: args.scopes,
                    workspace_ids: Some(workspaces).filter(|_| !args.all_workspaces),
                    all_workspaces: Some(args.all_workspaces),
                    types,
                    expires_at: Some(Time(Utc::now() + lifetime)),
                };
                service.access.create_token(operator, request).await
            });
            say(issued.await?.token);
        }
        Command::List(database) => {
            let page = PageRequest { limit: Some(Limit(1_000)), cursor: None };
            let listed =
                database.operate(async |service, operator| service.access.list_tokens(operator, page).await);
            say_json(&listed.await?);
        }
        Command::Revoke { token_id, with_issued, database } => {
            let request = RevokeToken { with_issued: Some(with_issued) };
            database
                .operate(async |service, operator| {
                    service.access.revoke_token(operator, token_id, request).await
                })
                .await?;
        }
    }
    DONE
}

fn names(flag: &str, texts: &[String]) -> anyhow::Result<Vec<Name>> {
    texts.iter().map(|text| Ok(from_text(flag, text.trim())?)).collect()
}
