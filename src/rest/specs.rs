use super::prelude::*;
use crate::{
    data::model::{
        query::QueryRows,
        spec::{
            AnalyzeSpec, Answers, CreateSpec, LoadTable, LoadedTable, ReadRows, Rows, Spec, UpdateSpec,
            WaitForSpec,
        },
    },
    model::id::SpecId,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_spec, list_specs))
        .routes(routes!(get_spec, update_spec, delete_spec))
        .routes(routes!(start_analysis))
        .routes(routes!(read_rows))
        .routes(routes!(search_rows))
        .routes(routes!(query_rows))
        .routes(routes!(load_table))
}

/// Create a spec, as a draft
#[utoipa::path(post, path = "/v1/specs", tag = "Specs", security(("token" = ["write"])), request_body = CreateSpec,
    responses((status = 201, body = Spec)))]
async fn create_spec(State(data): DataApi, Body(caller, request): Body<CreateSpec>) -> Created<Spec> {
    created(data.create_spec(&caller, request).await?)
}

/// List specs, newest first
#[utoipa::path(get, path = "/v1/specs", tag = "Specs", security(("token" = ["read"])), params(PageRequest),
    responses((status = 200, body = Page<Spec>)))]
async fn list_specs(State(data): DataApi, Query(caller, request): Query<PageRequest>) -> Answer<Page<Spec>> {
    data.list_specs(&caller, request).await.map(Json)
}

/// Get a spec
#[utoipa::path(get, path = "/v1/specs/{specId}", tag = "Specs", security(("token" = ["read"])), params(WaitForSpec),
    responses((status = 200, body = Spec)))]
async fn get_spec(
    State(data): DataApi,
    Query(caller, request): Query<WaitForSpec>,
    Path(id): Path<SpecId>,
) -> Answer<Spec> {
    data.get_spec(&caller, id, request).await.map(Json)
}

/// Edit a spec
///
/// Returns it to `draft`. Loaded rows stay, and follow the edit when the spec is analyzed again.
#[utoipa::path(patch, path = "/v1/specs/{specId}", tag = "Specs", security(("token" = ["write"])), request_body = UpdateSpec,
    responses((status = 200, body = Spec)))]
async fn update_spec(
    State(data): DataApi,
    Path(id): Path<SpecId>,
    Body(caller, request): Body<UpdateSpec>,
) -> Answer<Spec> {
    data.update_spec(&caller, id, request).await.map(Json)
}

/// Delete a spec and its table
#[utoipa::path(delete, path = "/v1/specs/{specId}", tag = "Specs", security(("token" = ["write"])), responses((status = 204)))]
async fn delete_spec(
    State(data): DataApi,
    Query(caller, _): Query,
    Path(id): Path<SpecId>,
) -> Result<StatusCode> {
    data.delete_spec(&caller, id).await.and(Ok(StatusCode::NO_CONTENT))
}

/// Analyze a spec
///
/// Infers its columns and makes its table. Unless `autoLoad` is false or the table has rows, a load follows. If all
/// the rows come from the spec's own file, and an edit changes how that is read, it reads the file again.
#[utoipa::path(post, path = "/v1/specs/{specId}/analyze", tag = "Specs", security(("token" = ["write"])),
    request_body = Option<AnalyzeSpec>, responses((status = 202, body = Spec)))]
async fn start_analysis(
    State(data): DataApi,
    Path(id): Path<SpecId>,
    Body(caller, request): Body<AnalyzeSpec>,
) -> Created<Spec> {
    Ok((StatusCode::ACCEPTED, Json(data.analyze_spec(&caller, id, request).await?)))
}

/// Read a spec's rows
#[utoipa::path(get, path = "/v1/specs/{specId}/rows", tag = "Specs", security(("token" = ["read"])), params(ReadRows),
    responses((status = 200, body = Rows)))]
async fn read_rows(
    State(data): DataApi,
    Query(caller, request): Query<ReadRows>,
    Path(id): Path<SpecId>,
) -> Answer<Rows> {
    data.read_rows(&caller, id, request).await.map(Json)
}

/// Search a spec's rows
///
/// `q` is required. Matches come in the order loaded.
#[utoipa::path(get, path = "/v1/specs/{specId}/search", tag = "Specs", security(("token" = ["read"])), params(ReadRows),
    responses((status = 200, body = Rows)))]
async fn search_rows(
    State(data): DataApi,
    Query(caller, request): Query<ReadRows>,
    Path(id): Path<SpecId>,
) -> Answer<Rows> {
    data.search_rows(&caller, id, request).await.map(Json)
}

/// Query a spec's rows
///
/// Filters, groups and sorts them. A query has a time limit.
#[utoipa::path(post, path = "/v1/specs/{specId}/query", tag = "Specs", security(("token" = ["read"])),
    request_body = QueryRows, responses((status = 200, body = Answers)))]
async fn query_rows(
    State(data): DataApi,
    Path(id): Path<SpecId>,
    Body(caller, request): Body<QueryRows>,
) -> Answer<Answers> {
    data.query_rows(&caller, id, request).await.map(Json)
}

/// Load a file into a new table
///
/// Creates a spec, analyzes it, and waits for the load of its file.
#[utoipa::path(post, path = "/v1/tables", tag = "Specs", security(("token" = ["write"])), request_body = LoadTable,
    responses((status = 201, body = LoadedTable)))]
async fn load_table(State(data): DataApi, Body(caller, request): Body<LoadTable>) -> Created<LoadedTable> {
    created(data.load_table(&caller, request).await?)
}
