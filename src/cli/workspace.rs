use super::{prelude::*, settings::DatabaseSettings};
use crate::model::{arguments::from_text, page::PageRequest, scalar::Limit, workspace::WorkspaceSettings};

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
    match command {
        Command::Create { name, database } => {
            let settings = WorkspaceSettings { name: Some(from_text("name", &name)?), ..Default::default() };
            let created = database
                .operate(async |service, operator| service.access.create_workspace(operator, settings).await);
            say_json(&created.await?);
        }
        Command::List(database) => {
            let page = PageRequest { limit: Some(Limit(1_000)), cursor: None };
            let listed = database
                .operate(async |service, operator| service.access.list_workspaces(operator, page).await);
            say_json(&listed.await?);
        }
    }
    DONE
}
