//! Taking a request apart. Both [`Query`] and [`Body`] authenticate, and read `workspaceId`.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::{HeaderMap, request::Parts},
};
use serde::de::DeserializeOwned;

use super::authenticate;
use crate::{
    model::{
        arguments::{Arguments, Nothing, from_text},
        error::{Code, Error, Result},
        scalar::Name,
    },
    service::{Caller, Service},
};

pub struct Query<T = Nothing>(pub Caller, pub T);

impl<T: DeserializeOwned> FromRequestParts<Arc<Service>> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        let caller = authenticate(service, &parts.headers).await?;
        let Arguments { workspace, request } = Arguments::from_query(parts.uri.query().unwrap_or_default())?;
        Ok(Self(caller.within(workspace)?, request))
    }
}

/// Read as JSON whatever its `Content-Type`, so that a bare `curl -d` works.
pub struct Body<T = Nothing>(pub Caller, pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Service>> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let Query(caller, Nothing {}) = Query::from_request_parts(&mut parts, service).await?;
        let most = service.settings.limits.max_batch_bytes;
        if axum::body::HttpBody::size_hint(&body).lower() > most as u64 {
            return Err(too_large(most));
        }
        let bytes = axum::body::to_bytes(body, most).await.map_err(|_| too_slow())?;
        let Arguments { workspace, request } = Arguments::from_json(&bytes)?;
        Ok(Self(caller.within(workspace)?, request))
    }
}

pub fn too_slow() -> Error {
    Error::new(Code::RequestTimeout, "The request's body did not arrive whole, or in time.")
}

pub fn too_large(most: usize) -> Error {
    Error::new(
        Code::TooLarge,
        format!("The request is larger than the limit of {most} bytes (JOBDOCK_MAX_BATCH_BYTES)."),
    )
}

/// The route's one path parameter.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let parameters = RawPathParams::from_request_parts(parts, state).await;
        let parameters =
            parameters.map_err(|_| Error::new(Code::InvalidRequest, "The path must be UTF-8."))?;
        let (name, text) =
            parameters.iter().next().ok_or_else(|| Error::internal("a route has no parameter"))?;
        from_text(name, text).map(Self)
    }
}

/// Fills in the key from the `Idempotency-Key` header.
pub fn take_idempotency_key(headers: &HeaderMap, key: &mut Option<Name>) -> Result<()> {
    let Some(header) = headers.get("idempotency-key") else { return Ok(()) };
    let text =
        str::from_utf8(header.as_bytes()).map_err(|_| Error::invalid("Idempotency-Key", "must be UTF-8"))?;
    // The header's draft standard has it quoted; most clients send it bare.
    let given = from_text("Idempotency-Key", text.trim_matches('"'))?;
    match key.replace(given) {
        Some(in_body) if Some(&in_body) != key.as_ref() => {
            Err(Error::invalid("idempotencyKey", "differs from the Idempotency-Key header"))
        }
        _ => Ok(()),
    }
}
