//! Removes from the object store what no file needs: the objects of deleted files, and of uploads that failed.

use std::sync::Arc;

use super::{TICK, pause_unless, repeat};
use crate::{database::Signal, service::Service};

pub async fn run(service: Arc<Service>) {
    repeat(&service, Some(Signal::Cleanup), || async {
        Ok(pause_unless(service.remove_unwanted_objects().await?, TICK * 5))
    })
    .await;
}
