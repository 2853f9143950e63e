//! Why a data job failed.

use serde_json::{Value, json};

use crate::{
    data::tabular,
    model::error::{Code, Error},
};

pub type JobResult<T> = Result<T, Failure>;

pub struct Failure {
    pub error: String,
    /// Has a `code`.
    pub details: Value,
    /// Whether another attempt may help.
    pub retry: bool,
}

impl Failure {
    pub fn spec_changed() -> Self {
        Error::new(Code::SpecChanged, "The spec was edited or deleted after this job was submitted.").into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error: error.message,
            details: json!({"code": error.code.to_string()}),
            retry: matches!(error.code, Code::Unavailable | Code::Internal),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Error::internal(error).into()
    }
}

impl From<tabular::Error> for Failure {
    fn from(error: tabular::Error) -> Self {
        match error {
            tabular::Error::File { code, message, line, column } => Self {
                error: message,
                details: json!({"code": code, "line": line, "column": column.map(|name| name.replace('\0', ""))}),
                retry: false,
            },
            tabular::Error::Io(error) => error.into(),
            tabular::Error::Stopped => Error::unavailable().into(),
        }
    }
}
