//! The scopes that the routes declare, by which a caller can be refused before its body is read.

use std::collections::{BTreeMap, HashMap};

use axum::{
    extract::MatchedPath,
    http::{Method, request::Parts},
};
use utoipa::openapi::{OpenApi, path::Operation};

use crate::{
    model::{access::Scope, error::Result, json::Json},
    queue::Caller,
};

/// Any one of a route's scopes is enough.
pub struct RouteScopes(HashMap<(Method, String), Vec<Scope>>);

impl RouteScopes {
    pub fn of(description: &OpenApi) -> Self {
        let mut scopes = HashMap::new();
        for (path, item) in &description.paths.paths {
            for (method, operation) in
                [(Method::POST, &item.post), (Method::PUT, &item.put), (Method::PATCH, &item.patch)]
            {
                scopes.extend(
                    operation.as_ref().map(|operation| ((method, path.clone()), declared_by(operation))),
                );
            }
        }
        Self(scopes)
    }

    pub fn check(&self, request: &Parts, caller: &Caller) -> Result<()> {
        let route = request.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
        caller.require_any(self.0.get(&(request.method.clone(), route.to_owned())).map_or(&[], Vec::as_slice))
    }
}

/// utoipa shows a requirement's scopes only as JSON.
fn declared_by(operation: &Operation) -> Vec<Scope> {
    let requirements: Option<Vec<BTreeMap<String, Vec<Scope>>>> =
        Json::of(&operation.security).parse().expect("routes declare scopes that exist");
    requirements.into_iter().flatten().flat_map(BTreeMap::into_values).flatten().collect()
}
