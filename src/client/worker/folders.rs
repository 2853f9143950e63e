//! An attempt's input and output folders, which go when it ends.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use reqwest::header::CONTENT_DISPOSITION;
use tempfile::TempDir;

use super::persist;
use crate::client::{ClaimedJob, Client, Error, FileId, Json, save};

/// Leaves room for an id in front, within the 255 bytes that file systems allow.
const LONGEST_NAME: usize = 200;

pub struct Folders(TempDir);

impl Folders {
    pub fn new() -> io::Result<Self> {
        let folders = Self(
            tempfile::Builder::new()
                .prefix("jobdock-job-")
                .permissions(fs::Permissions::from_mode(0o700))
                .tempdir()?,
        );
        fs::create_dir(folders.input())?;
        fs::create_dir(folders.output())?;
        Ok(folders)
    }

    pub fn input(&self) -> PathBuf {
        self.0.path().join("input")
    }

    pub fn output(&self) -> PathBuf {
        self.0.path().join("output")
    }

    pub fn commit_mark(&self) -> PathBuf {
        self.0.path().join("committed")
    }

    pub fn job_file(&self) -> PathBuf {
        self.0.path().join("job.json")
    }

    /// The job as it was claimed, with every outcome whole.
    pub async fn write_job_file(&self, client: &Client, job: &ClaimedJob) -> Result<(), Error> {
        let mut whole = job.clone();
        for outcome in whole.dependencies.iter_mut().chain(whole.children.values_mut()) {
            if outcome.truncated {
                let id = outcome.job_id;
                *outcome = persist(|| client.outcome(id, job)).await?;
            }
        }
        Ok(fs::write(self.job_file(), Json::of(&whole).text())?)
    }

    pub async fn fetch_inputs(&self, client: &Client, job: &ClaimedJob) -> Result<(), Error> {
        let arriving = self.0.path().join("arriving");
        for &file in &job.input_file_ids {
            let name = persist(|| async {
                let response = client.open(file, Some(job)).await?;
                let disposition = response
                    .headers()
                    .get(CONTENT_DISPOSITION)
                    .and_then(|value| value.to_str().ok()?.split_once("''"));
                let name =
                    percent_decode_str(disposition.unwrap_or_default().1).decode_utf8_lossy().into_owned();
                save(response, &arriving).await.and(Ok(name))
            });
            let name = name.await?;
            fs::rename(&arriving, free_path(&self.input(), &name, file))?;
        }
        Ok(())
    }

    pub async fn upload_outputs(&self, client: &Client, job: &ClaimedJob) -> Result<(), Error> {
        let output = self.output();
        for path in files_under(&output)? {
            let name = path.strip_prefix(&output).unwrap_or(&path).to_string_lossy();
            persist(|| client.upload(&path, &name, Some(job))).await?;
        }
        Ok(())
    }
}

/// The submitter chose the name, so it may not lead out of the folder, hide, or pass for an option.
fn free_path(folder: &Path, name: &str, id: FileId) -> PathBuf {
    let last = name.rsplit(['/', '\\']).next().unwrap_or_default().replace(char::is_control, "_");
    let name = last[last.ceil_char_boundary(last.len().saturating_sub(LONGEST_NAME))..].to_owned();
    match name.is_empty() || name.starts_with(['.', '-']) || folder.join(&name).exists() {
        true => folder.join(format!("{id}-{name}")),
        false => folder.join(name),
    }
}

/// Links are not followed.
fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => files.extend(files_under(&entry.path())?),
            kind if kind.is_file() => files.push(entry.path()),
            _ => {}
        }
    }
    files.sort();
    Ok(files)
}
