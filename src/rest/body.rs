//! Bodies under the memory budget: reading one that is to be parsed, and streaming an answer.

use std::time::{Duration, Instant};

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, header},
};
use futures_util::{StreamExt, stream::poll_fn};

use crate::{
    budget::{self, Account},
    model::{
        error::{Code, Error, Result},
        limits::Limits,
    },
};

const SMALL_BYTES: u64 = 16 << 10;
const DEADLINE: Duration = Duration::from_secs(60);
/// As received, as parsed, as a statement's arguments, and on its way to the database.
const COPIES: usize = 4;

/// `None` for a body that comes in chunks. The body's own size hint is lost under the server's timeout.
pub(super) fn declared_length(headers: &HeaderMap) -> Option<u64> {
    if headers.contains_key(header::TRANSFER_ENCODING) {
        return None;
    }
    headers.get(header::CONTENT_LENGTH).map_or(Some(0), |length| length.to_str().ok()?.parse().ok())
}

pub(super) fn is_small(headers: &HeaderMap) -> bool {
    declared_length(headers).is_some_and(|bytes| bytes <= SMALL_BYTES)
}

pub(super) fn too_slow() -> Error {
    Error::new(Code::RequestTimeout, "The request's body did not arrive whole, or in time.")
}

/// Charges the request for the body's text, and then for its structure, which `weigh` gives.
pub async fn read_json(
    headers: &HeaderMap,
    body: Body,
    limits: &Limits,
    weigh: fn(&[u8]) -> usize,
) -> Result<Vec<u8>> {
    let (began, most) = (Instant::now(), limits.max_batch_bytes);
    let check_size = |bytes: usize| {
        let refusal =
            format_args!("The request is larger than the limit of {most} bytes (JOBDOCK_MAX_BATCH_BYTES).");
        if bytes > most { Err(Error::new(Code::TooLarge, refusal.to_string())) } else { Ok(()) }
    };
    let declared = declared_length(headers).unwrap_or(0) as usize;
    check_size(declared)?;
    // Of several large bodies that arrive together, some then get through, where each would be cut off halfway.
    budget::charge(COPIES * declared)?;

    let (mut text, mut pieces) = (Vec::with_capacity(declared), body.into_data_stream());
    while let Some(piece) = pieces.next().await {
        let piece = piece.ok().filter(|_| began.elapsed() <= DEADLINE).ok_or_else(too_slow)?;
        check_size(text.len() + piece.len())?;
        if declared == 0 {
            budget::charge(COPIES * piece.len())?;
        }
        text.extend_from_slice(&piece);
    }
    Account::yield_if_heavy().await;
    budget::charge(weigh(&text))?;
    Account::yield_if_heavy().await;
    Ok(text)
}

/// Keeps a stream or a download under its request's account.
pub(super) fn streamed_under(account: Account, body: Body) -> Body {
    if body.size_hint().exact().is_some() {
        return body;
    }
    account.begin_answer();
    let mut pieces = body.into_data_stream();
    Body::from_stream(poll_fn(move |context| account.run_step(|| pieces.poll_next_unpin(context))))
}
