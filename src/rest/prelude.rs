//! What every file of routes needs.

pub(super) use axum::{
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
pub(super) use utoipa_axum::routes;

pub(super) use super::{
    Answer, Api, Created, DataApi, Json, Routes, created,
    extract::{Body, Path, Query},
};
pub(super) use crate::model::{
    error::Result,
    id::JobId,
    page::{Page, PageRequest},
    scalar::Name,
};
