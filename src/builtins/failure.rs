//! Why a built-in job failed, as the fields of its `fail` report.

use serde_json::{Value, json};

use crate::{
    model::error::{Code, Error},
    tabular,
};

pub type Outcome<T> = Result<T, Failure>;

pub struct Failure(pub Value);

impl Failure {
    pub fn spec_changed() -> Self {
        Error::new(Code::SpecChanged, "The spec was edited or deleted after this job was submitted.").into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let retry = matches!(error.code, Code::Unavailable | Code::Internal);
        Self(
            json!({"error": error.message, "errorDetails": {"code": error.code.to_string()}, "retry": retry}),
        )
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
            tabular::Error::File { code, message, line, column } => Self(json!({
                "error": message.replace('\0', ""),
                "errorDetails": {"code": code, "line": line, "column": column.map(|name| name.replace('\0', ""))},
                "retry": false,
            })),
            tabular::Error::Io(error) => error.into(),
            tabular::Error::Stopped => Error::unavailable().into(),
        }
    }
}
