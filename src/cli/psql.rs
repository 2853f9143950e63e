use std::ffi::OsString;

use super::{prelude::*, settings::DatabaseSettings, stop_signal};
use crate::database::ConnectionString;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobdock psql -- -c 'select * from jobdock.queue_overview'")]
pub struct Args {
    /// Passed on to psql
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
    #[command(flatten)]
    database: DatabaseSettings,
}

pub async fn run(args: Args) -> Exit {
    // Ctrl-C is psql's to handle, and a private database must still be stopped afterwards.
    let _caught = stop_signal()?;
    let opened = args.database.open().await?;
    let matching = opened
        .embedded
        .as_ref()
        .map(|embedded| embedded.binaries().join("psql"))
        .filter(|psql| psql.exists());
    let mut psql = tokio::process::Command::new(matching.unwrap_or("psql".into()));
    let connection_string = ConnectionString::parse(&opened.url)?;
    // A password among the arguments would show in every user's process list.
    if let Some(password) = connection_string.get("password") {
        psql.env("PGPASSWORD", password);
    }
    let status = psql
        .arg("--dbname")
        .arg(connection_string.for_psql())
        .args(args.arguments)
        .status()
        .await
        .context("cannot run psql; is it installed?")?;
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}
