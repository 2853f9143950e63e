//! A JSON answer.

use axum::{
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;

use crate::{budget, model::error::Error};

/// Holds a job document. `axum::Json` starts far smaller, and spends a third of its time on its buffer.
const USUAL_BYTES: usize = 2_048;

pub struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let mut body = Vec::with_capacity(USUAL_BYTES);
        if let Err(cause) = serde_json::to_writer(&mut body, &self.0) {
            return Error::internal(cause).into_response();
        }
        let mut response = Response::new(budget::hold(body).into());
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}
