use super::{prelude::*, settings::DatabaseSettings};
use crate::{
    model::{arguments::from_text, page::PageRequest, scalar::Limit, workspace::WorkspaceSettings},
    queue::Caller,
};

/// The name under which what is done straight in the database is recorded.
pub const OPERATOR: &str = "operator";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a workspace, and print it as JSON
    #[command(after_help = "Example:\n  jobdock workspace create acme")]
    Create {
        name: String,
        #[command(flatten)]
        database: DatabaseSettings,
    },
    /// Print the first 1,000 workspaces as JSON
    List(DatabaseSettings),
}

pub async fn run(command: Command) -> Exit {
    let operator = Caller::system(OPERATOR);
    match command {
        Command::Create { name, database } => {
            let settings = WorkspaceSettings { name: Some(from_text("name", &name)?), ..Default::default() };
            say_json(
                &database
                    .operate(async |service| Ok(service.access.create_workspace(&operator, settings).await?))
                    .await?,
            );
        }
        Command::List(database) => {
            let page = PageRequest { limit: Some(Limit(1_000)), cursor: None };
            say_json(
                &database
                    .operate(async |service| Ok(service.access.list_workspaces(&operator, page).await?))
                    .await?,
            );
        }
    }
    DONE
}
