//! A JSON answer.

use std::io;

use axum::{
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;

use crate::{budget, model::error::Error};

/// Holds a job document. `axum::Json` starts far smaller, and spends a third of its time on its buffer.
const USUAL_BYTES: usize = 2_048;
/// The budget is asked each time that an answer has grown by this much.
const STEP_BYTES: usize = 64 << 10;

pub struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let mut body = ChargedText { text: Vec::with_capacity(USUAL_BYTES), refusal: None };
        if let Err(cause) = serde_json::to_writer(&mut body, &self.0) {
            return body.refusal.unwrap_or_else(|| Error::internal(cause)).into_response();
        }
        let mut response = Response::new(budget::hold(body.text).into());
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response
    }
}

/// Stops growing where the budget ends, wherever the answer's parts came from.
struct ChargedText {
    text: Vec<u8>,
    refusal: Option<Error>,
}

impl ChargedText {
    #[cold]
    fn charge_up_to(&mut self, length: usize) -> io::Result<()> {
        self.refusal = budget::charge_up_to(length).err();
        if self.refusal.is_some() { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(()) }
    }
}

impl io::Write for ChargedText {
    /// Most pieces are a comma or a quote, for which a call would cost more than the copy.
    #[inline(always)]
    fn write_all(&mut self, piece: &[u8]) -> io::Result<()> {
        let length = self.text.len() + piece.len();
        if length / STEP_BYTES > self.text.len() / STEP_BYTES {
            self.charge_up_to(length)?;
        }
        self.text.extend_from_slice(piece);
        Ok(())
    }

    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.write_all(piece).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
