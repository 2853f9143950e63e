//! Reads on after a request has been refused. Closing on a client that is still sending resets its connection, and many
//! clients then report a fault of the network, and try again, instead of reading the refusal.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::Request,
    http::header,
};
use futures_util::StreamExt;
use hyper::body::{Frame, SizeHint};

const LONGEST_LINGER: Duration = Duration::from_secs(30);

pub fn linger_on(request: &mut Request) {
    // Such a client waits to be asked for its body, and reading would ask.
    if !request.headers().contains_key(header::EXPECT) {
        *request.body_mut() = Body::new(Lingering(std::mem::take(request.body_mut())));
    }
}

struct Lingering(Body);

impl HttpBody for Lingering {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if !self.is_end_stream() {
            let mut rest = std::mem::take(&mut self.0).into_data_stream();
            let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
            tokio::spawn(tokio::time::timeout(LONGEST_LINGER, discard));
        }
    }
}
