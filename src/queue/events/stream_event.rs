//! What a stream carries, and its text as a server-sent event.

use bytes::Bytes;
use serde::Serialize;

use crate::{model::link::Progress, queue::prelude::*};

pub enum StreamEvent {
    Job(Box<Job>),
    Progress(Progress),
    /// After this one the stream ends, and there is no use in opening it again.
    Last(Box<StreamEvent>),
    /// Something may have been missed: list again.
    Resync,
    /// Events that have been written out already, once for all the streams that carry them.
    Written(Bytes),
}

impl StreamEvent {
    /// A browser sends it back as `Last-Event-ID` when it connects again.
    pub const LAST_ID: &str = "end";

    pub(in crate::queue) fn into_job(self) -> Option<Box<Job>> {
        match self {
            Self::Job(job) => Some(job),
            Self::Last(event) => event.into_job(),
            _ => None,
        }
    }

    pub fn into_text(self) -> Bytes {
        let mut text = Vec::new();
        match self {
            Self::Job(job) => write_event(&mut text, "job", &job),
            Self::Progress(progress) => write_event(&mut text, "job", &progress),
            Self::Last(event) => {
                // After the other fields, where it disturbs no reader that looks only for those.
                let event = event.into_text();
                text.extend_from_slice(event.trim_ascii_end());
                text.extend_from_slice(format!("\nid: {}\n\n", Self::LAST_ID).as_bytes());
            }
            Self::Resync => write_event(&mut text, "resync", &Json::default()),
            Self::Written(text) => return text,
        }
        budget::hold(text)
    }
}

pub(super) fn write_event(text: &mut Vec<u8>, name: &str, document: &impl Serialize) {
    text.extend_from_slice(format!("event: {name}\ndata: ").as_bytes());
    // An input keeps its spacing, and a line break would end the data. In JSON one can stand only between tokens.
    for line in Json::of(document).text().split(['\r', '\n']) {
        text.extend_from_slice(line.as_bytes());
    }
    text.extend_from_slice(b"\n\n");
}
