//! The command line: one file a command, and the only reader of the environment.

mod act;
mod bulk;
mod count;
mod demo;
mod file_options;
mod files;
mod job_filter;
mod job_options;
mod list;
mod load;
mod logs;
mod mcp;
mod prelude;
mod psql;
mod query;
mod remote;
mod render;
mod report;
mod schedule;
mod serve;
mod settings;
mod status;
mod submit;
mod timeline;
mod token;
mod tree;
mod wait;
mod work;
mod workspace;

use std::{io::IsTerminal, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use self::{render::say, settings::DatabaseSettings};
use crate::client::worker::{GUARD_COMMAND, keep_watch};

/// A job server for agents and dashboards: one binary on PostgreSQL.
#[derive(Parser)]
#[command(
    name = "jobdock",
    version,
    after_help = "\
Start with `jobdock demo`. Settings come from flags, the environment or a .env file.

Commands that wait for a job exit with 0 if it completed, 3 if it failed, 4 if it was cancelled, 5 if it was \
interrupted and 6 if the wait ran out. Any command exits with 1 on an error and 2 on wrong usage."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server: REST, MCP, the dashboard and the background work
    Serve(serve::Args),
    /// Run the server, and show the whole flow on a file
    Demo(demo::Args),
    /// Bring the database up to date, and exit
    Migrate(DatabaseSettings),
    /// Manage workspaces, straight in the database
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Manage tokens, straight in the database
    #[command(subcommand)]
    Token(token::Command),
    /// Manage stored files, straight in the database
    #[command(subcommand)]
    Files(files::Command),
    /// Open psql on the database
    Psql(psql::Args),
    /// Run a command once for each job of a type
    Work(work::Args),
    /// Report progress, or commit, from a command that `jobdock work` runs
    Report(report::Args),
    /// Submit a job
    Submit(Box<submit::Args>),
    /// Show a job or a spec
    Status(status::Args),
    /// Wait for jobs to end
    Wait(wait::Args),
    /// List jobs, newest first
    List(list::Args),
    /// Count jobs, in groups
    Count(count::Args),
    /// Cancel, retry, release or reject many jobs
    Bulk(bulk::Args),
    /// Show a job's log
    Logs(logs::Args),
    /// Cancel a job
    Cancel(act::Cancel),
    /// Run an ended job again, or a batch's unsuccessful items
    Retry(act::Retry),
    /// Release a held result, or approve a job's start
    #[command(visible_alias = "approve")]
    Release(act::Release),
    /// Reject a held result, or a job's start
    Reject(act::Reject),
    /// Reject a held result, and have the job done again with your note
    RequestChanges(act::RequestChanges),
    /// Make a job again and again, at the times of a cron expression
    #[command(subcommand)]
    Schedule(schedule::Command),
    /// Load a file into a table
    Load(load::Args),
    /// Filter, group and sort the rows of a loaded table
    Query(query::Args),
    /// Bridge an MCP client on stdio to a server
    Mcp(mcp::Args),
    /// Print the OpenAPI document
    Openapi,
    /// Print shell completions
    #[command(
        after_help = "Example:\n  jobdock completions bash > ~/.local/share/bash-completion/completions/jobdock"
    )]
    Completions { shell: clap_complete::Shell },
    #[command(name = GUARD_COMMAND, hide = true)]
    Guard,
}

type Exit = anyhow::Result<ExitCode>;
const DONE: Exit = Ok(ExitCode::SUCCESS);

/// The `jobdock` program.
pub fn run() -> ExitCode {
    let exit = read_env_file().and_then(|()| {
        let command = Cli::parse().command;
        start_logging(matches!(command, Command::Serve(_) | Command::Work(_)));
        let runtime = runtime()?;
        let exit = runtime.block_on(command.run());
        // A thread that is reading stdin, or parsing for a job that has been handed back, is not waited for.
        runtime.shutdown_background();
        exit
    });
    exit.unwrap_or_else(|error| {
        eprintln!("error: {}", render::plain_lines(&remote::explain(&error)));
        ExitCode::FAILURE
    })
}

/// A thread for every two cores, since more spend their time on waking each other. Heavy requests and files get threads
/// of their own.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()
}

impl Command {
    async fn run(self) -> Exit {
        match self {
            Self::Serve(args) => serve::run(args).await,
            Self::Demo(args) => demo::run(args).await,
            Self::Migrate(settings) => settings.migrate().await.and(DONE),
            Self::Workspace(command) => workspace::run(command).await,
            Self::Token(command) => token::run(command).await,
            Self::Files(command) => files::run(command).await,
            Self::Psql(args) => psql::run(args).await,
            Self::Work(args) => work::run(args).await,
            Self::Report(args) => report::run(args).await,
            Self::Submit(args) => submit::run(*args).await,
            Self::Status(args) => status::run(args).await,
            Self::Wait(args) => wait::run(args).await,
            Self::List(args) => list::run(args).await,
            Self::Count(args) => count::run(args).await,
            Self::Bulk(args) => bulk::run(args).await,
            Self::Logs(args) => logs::run(args).await,
            Self::Cancel(args) => args.run().await,
            Self::Retry(args) => args.run().await,
            Self::Release(args) => args.run().await,
            Self::Reject(args) => args.run().await,
            Self::RequestChanges(args) => args.run().await,
            Self::Schedule(command) => schedule::run(command).await,
            Self::Load(args) => load::run(args).await,
            Self::Query(args) => query::run(args).await,
            Self::Mcp(args) => mcp::run(args).await,
            Self::Guard => {
                keep_watch(std::io::stdin().lock());
                DONE
            }
            Self::Openapi => {
                say(crate::rest::openapi_json().trim_end());
                DONE
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "jobdock", &mut script);
                say(String::from_utf8(script)?);
                DONE
            }
        }
    }
}

/// Only in the current folder: one further up may be another project's, with another database.
fn read_env_file() -> anyhow::Result<()> {
    match dotenvy::from_path(".env") {
        // The library's message would quote the line, which may be a secret.
        Err(dotenvy::Error::LineParse(line, _)) => {
            anyhow::bail!(
                "cannot read the line of .env that begins {:?}; quote a value that has spaces",
                line.chars().take(8).collect::<String>()
            )
        }
        Err(error) if !error.not_found() => Err(anyhow::Error::from(error).context("cannot read .env")),
        _ => Ok(()),
    }
}

fn start_logging(is_daemon: bool) {
    // Libraries stay quiet whatever is asked, as some would log the requests that they handle.
    let level =
        std::env::var("JOBDOCK_LOG").unwrap_or_else(|_| if is_daemon { "info" } else { "warn" }.into());
    let filter =
        EnvFilter::new(format!("jobdock={level},jobdock::embedded=info,jobdock::database::upgrade=info"));
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match std::env::var("JOBDOCK_LOG_FORMAT").as_deref() {
        Ok("json") => log.json().init(),
        _ => log.with_ansi(std::io::stderr().is_terminal()).init(),
    }
}

/// Resolves at SIGTERM or SIGINT. Signals are caught from the call on, not from the first poll.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
