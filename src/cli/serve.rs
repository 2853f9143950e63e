use super::{
    prelude::*,
    settings::{DatabaseSettings, ServerSettings},
    stop_signal,
};
use crate::server::Server;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobdock serve
  DATABASE_URL=postgres://jobdock@db/jobdock JOBDOCK_SECRET=$SECRET jobdock serve --listen 0.0.0.0:8080")]
pub struct Args {
    #[command(flatten)]
    pub database: DatabaseSettings,
    #[command(flatten)]
    pub server: ServerSettings,
}

pub async fn run(args: Args) -> Exit {
    let config = args.server.config(args.database.bucket()?)?;
    let mut stopped = std::pin::pin!(stop_signal()?);
    let opened = args.database.open().await?;
    let secret = args.database.secret(&opened)?;
    let server = tokio::select! {
        server = Server::start(opened.database.clone(), &secret, config) => server?,
        () = &mut stopped => return DONE,
    };
    if opened.embedded.is_some() {
        tracing::info!("the private PostgreSQL is at {}", opened.url);
    }
    say(format_args!("Jobdock is listening on {}", server.local_url));
    server.service.common.stopping.run_until_cancelled(stopped).await;
    tracing::info!("stopping");
    server.stop().await;
    DONE
}
