use axum::{body, extract::Request};
use futures_util::StreamExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    body::{declared_length, too_slow},
    prelude::*,
};
use crate::{
    model::{
        file::{CreateUpload, ReadFile, SendFile, StoredFile, Upload},
        id::FileId,
    },
    queue::{Download, IncomingFile},
};

const ESCAPED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(send_file))
        .routes(routes!(read_file))
        .routes(routes!(create_upload))
        .routes(routes!(send_by_link))
        .routes(routes!(read_by_link))
}

#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
struct FileBytes(#[expect(dead_code, reason = "it exists for its schema")] Vec<u8>);

async fn receive(mut incoming: IncomingFile, upload: Request) -> Result<StoredFile> {
    incoming.check_size(declared_length(upload.headers()).unwrap_or(0))?;
    let mut pieces = upload.into_body().into_data_stream();
    while let Some(piece) = pieces.next().await {
        incoming.write(&piece.map_err(|_| too_slow())?).await?;
    }
    incoming.finish().await
}

/// Always as a download, so that no browser runs what a user has uploaded.
fn attachment(Download { name, size, bytes }: Download) -> Response {
    // Some clients, such as curl, read only the plain form of the name.
    let plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"._- ".contains(letter), "_");
    let exact = utf8_percent_encode(&name, ESCAPED_IN_NAMES);
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}")),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".to_owned()),
        (header::CACHE_CONTROL, "private, no-store".to_owned()),
    ];
    (headers, body::Body::from_stream(bytes)).into_response()
}

/// Send a file
///
/// With `jobId` and `lease`, a worker adds it to that job's output, and needs the `work` scope.
#[utoipa::path(post, path = "/v1/files", tag = "Files", security(("token" = ["write"]), ("token" = ["work"])), params(SendFile),
    request_body(content = FileBytes, content_type = "application/octet-stream"), responses((status = 201, body = StoredFile)))]
async fn send_file(
    State(service): Api,
    Query(caller, request): Query<SendFile>,
    upload: Request,
) -> Created<StoredFile> {
    created(receive(service.files.send(&caller, request).await?, upload).await?)
}

/// Read a file
///
/// With `jobId` and `lease`, a worker reads that job's input, and needs the `work` scope.
#[utoipa::path(get, path = "/v1/files/{fileId}", tag = "Files", security(("token" = ["read"]), ("token" = ["work"])), params(ReadFile),
    responses((status = 200, content_type = "application/octet-stream", body = FileBytes)))]
async fn read_file(
    State(service): Api,
    Query(caller, request): Query<ReadFile>,
    Path(id): Path<FileId>,
) -> Result<Response> {
    service.files.read(&caller, id, request).await.map(attachment)
}

/// Store text as a file, or get a link to send bytes to
#[utoipa::path(post, path = "/v1/uploads", tag = "Files", security(("token" = ["write"])), request_body = Option<CreateUpload>,
    responses((status = 201, body = Upload)))]
async fn create_upload(State(service): Api, Body(caller, request): Body<CreateUpload>) -> Created<Upload> {
    created(service.files.create_upload(&caller, request).await?)
}

/// Send a file by its signed link
#[utoipa::path(put, path = "/v1/uploads/{link}", tag = "Files", security(()),
    request_body(content = FileBytes, content_type = "application/octet-stream"), responses((status = 200, body = StoredFile)))]
async fn send_by_link(State(service): Api, Path(link): Path<String>, upload: Request) -> Answer<StoredFile> {
    receive(service.files.send_by_link(&link).await?, upload).await.map(Json)
}

/// Read a file by its signed link
#[utoipa::path(get, path = "/v1/downloads/{link}", tag = "Files", security(()),
    responses((status = 200, content_type = "application/octet-stream", body = FileBytes)))]
async fn read_by_link(State(service): Api, Path(link): Path<String>) -> Result<Response> {
    service.files.read_by_link(&link).await.map(attachment)
}
