//! Taking a request apart. Both [`Query`] and [`Body`] authenticate, and read `workspaceId`.

use axum::{
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::{HeaderMap, request::Parts},
};
use serde::de::DeserializeOwned;

use super::{
    Services, authenticate,
    body::{is_small, read_json},
};
use crate::{
    budget::request_weight,
    model::{
        arguments::{Arguments, Nothing, from_text},
        error::{Code, Error, Result},
        json::Json,
        scalar::Name,
    },
    queue::Caller,
};

pub struct Query<T = Nothing>(pub Caller, pub T);

impl<T: DeserializeOwned> FromRequestParts<Services> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, services: &Services) -> Result<Self> {
        let caller = authenticate(&services.queue, &parts.headers).await?;
        let Arguments { workspace, request } = Arguments::from_query(parts.uri.query().unwrap_or_default())?;
        Ok(Self(caller.within(workspace)?, request))
    }
}

/// Read as JSON whatever its `Content-Type`, so that a bare `curl -d` works.
pub struct Body<T = Nothing>(pub Caller, pub T);

impl<T: DeserializeOwned> FromRequest<Services> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, services: &Services) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let Query(caller, Nothing {}) = Query::from_request_parts(&mut parts, services).await?;
        // The service checks the scope in any case, but by then the body has been read and parsed.
        if !is_small(&parts.headers) {
            services.scopes.check(&parts, &caller)?;
        }
        let bytes =
            read_json(&parts.headers, body, &services.queue.common.settings.limits, request_weight).await?;
        let Arguments { workspace, request } = Arguments::from_json(&bytes)?;
        Ok(Self(caller.within(workspace)?, request))
    }
}

/// The JSON body of a route whose link stands in for a token. An empty one reads as `{}`.
pub struct LinkBody(pub Json);

impl FromRequest<Services> for LinkBody {
    type Rejection = Error;

    async fn from_request(request: Request, services: &Services) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        // So that nobody without a link can make the server hold a body.
        let Path(link) = Path::<String>::from_request_parts(&mut parts, services).await?;
        services.queue.access.require_signed(&link)?;
        // It is kept as text.
        let bytes = read_json(&parts.headers, body, &services.queue.common.settings.limits, |_| 0).await?;
        if bytes.trim_ascii().is_empty() {
            return Ok(Self(Json::default()));
        }
        let json = serde_json::from_slice(&bytes);
        json.map(Self).map_err(|cause| Error::invalid("body", format!("must be JSON: {cause}")))
    }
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
