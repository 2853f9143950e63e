use super::{prelude::*, settings::DatabaseSettings};
use crate::{
    model::error::Code,
    queue::{Caller, MovedFile, Service},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Move the files that are in the database to the object store
    ///
    /// Servers can go on serving meanwhile, if they all have the same JOBDOCK_FILE_STORE. A move that is cut off can be
    /// run again.
    #[command(after_help = "Example:\n  JOBDOCK_FILE_STORE=s3://acme-jobdock/files jobdock files move")]
    Move(DatabaseSettings),
}

pub async fn run(Command::Move(database): Command) -> Exit {
    database.operate(move_files).await.and(DONE)
}

async fn move_files(service: &Service, operator: &Caller) -> anyhow::Result<()> {
    let (mut files, mut bytes, mut left, mut last) = (0, 0, 0, None);
    let ending = loop {
        let MovedFile { id, outcome } = match service.files.move_next_file(operator, last).await {
            Ok(Some(moved)) => moved,
            ending => break ending,
        };
        last = Some(id);
        match outcome {
            Ok(size) => (files, bytes) = (files + 1, bytes + size),
            // Retention has removed it meanwhile.
            Err(error) if error.code == Code::NotFound => {}
            Err(error) => {
                eprintln!("The file {id} stays in the database. {error}");
                left += 1;
            }
        }
    };
    say(format_args!("Moved {files} {} of {bytes} bytes in all.", if files == 1 { "file" } else { "files" }));
    ending?;
    anyhow::ensure!(left == 0, "{left} could not be moved");
    Ok(())
}
