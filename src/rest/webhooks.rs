use super::prelude::*;
use crate::model::{
    id::{DeliveryId, WebhookId},
    webhook::{
        CreateWebhook, Delivery, ListDeliveries, ListWebhooks, RotateSecret, UpdateWebhook, Webhook,
        WebhookWithSecret,
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_webhook, list_webhooks))
        .routes(routes!(get_webhook, update_webhook, delete_webhook))
        .routes(routes!(rotate_secret))
        .routes(routes!(test_webhook))
        .routes(routes!(list_deliveries))
        .routes(routes!(replay_delivery))
}

/// Add a webhook endpoint
#[utoipa::path(post, path = "/v1/webhooks", tag = "Webhooks", security(("token" = ["admin"])), request_body = CreateWebhook,
    responses((status = 201, body = WebhookWithSecret)))]
async fn create_webhook(
    State(service): Api,
    Body(caller, request): Body<CreateWebhook>,
) -> Created<WebhookWithSecret> {
    created(service.webhooks.create(&caller, request).await?)
}

/// List webhook endpoints
#[utoipa::path(get, path = "/v1/webhooks", tag = "Webhooks", security(("token" = ["admin"])), params(ListWebhooks),
    responses((status = 200, body = Page<Webhook>)))]
async fn list_webhooks(
    State(service): Api,
    Query(caller, request): Query<ListWebhooks>,
) -> Answer<Page<Webhook>> {
    service.webhooks.list(&caller, request).await.map(Json)
}

/// Get a webhook endpoint
#[utoipa::path(get, path = "/v1/webhooks/{webhookId}", tag = "Webhooks", security(("token" = ["admin"])),
    responses((status = 200, body = Webhook)))]
async fn get_webhook(
    State(service): Api,
    Query(caller, _): Query,
    Path(id): Path<WebhookId>,
) -> Answer<Webhook> {
    service.webhooks.get(&caller, id).await.map(Json)
}

/// Change a webhook endpoint
#[utoipa::path(patch, path = "/v1/webhooks/{webhookId}", tag = "Webhooks", security(("token" = ["admin"])),
    request_body = UpdateWebhook, responses((status = 200, body = Webhook)))]
async fn update_webhook(
    State(service): Api,
    Path(id): Path<WebhookId>,
    Body(caller, request): Body<UpdateWebhook>,
) -> Answer<Webhook> {
    service.webhooks.update(&caller, id, request).await.map(Json)
}

/// Delete a webhook endpoint
#[utoipa::path(delete, path = "/v1/webhooks/{webhookId}", tag = "Webhooks", security(("token" = ["admin"])), responses((status = 204)))]
async fn delete_webhook(
    State(service): Api,
    Query(caller, _): Query,
    Path(id): Path<WebhookId>,
) -> Result<StatusCode> {
    service.webhooks.delete(&caller, id).await.and(Ok(StatusCode::NO_CONTENT))
}

/// Rotate an endpoint's secret
#[utoipa::path(post, path = "/v1/webhooks/{webhookId}/rotate", tag = "Webhooks", security(("token" = ["admin"])),
    request_body = Option<RotateSecret>, responses((status = 200, body = WebhookWithSecret)))]
async fn rotate_secret(
    State(service): Api,
    Path(id): Path<WebhookId>,
    Body(caller, request): Body<RotateSecret>,
) -> Answer<WebhookWithSecret> {
    service.webhooks.rotate_secret(&caller, id, request).await.map(Json)
}

/// Send an endpoint a `webhook.test` event
#[utoipa::path(post, path = "/v1/webhooks/{webhookId}/test", tag = "Webhooks", security(("token" = ["admin"])),
    responses((status = 202, body = Delivery)))]
async fn test_webhook(
    State(service): Api,
    Path(id): Path<WebhookId>,
    Body(caller, _): Body,
) -> Created<Delivery> {
    Ok((StatusCode::ACCEPTED, Json(service.webhooks.test(&caller, id).await?)))
}

/// List deliveries, newest first
#[utoipa::path(get, path = "/v1/deliveries", tag = "Webhooks", security(("token" = ["admin"])), params(ListDeliveries),
    responses((status = 200, body = Page<Delivery>)))]
async fn list_deliveries(
    State(service): Api,
    Query(caller, request): Query<ListDeliveries>,
) -> Answer<Page<Delivery>> {
    service.webhooks.list_deliveries(&caller, request).await.map(Json)
}

/// Send a delivery again
///
/// It keeps its `webhook-id`, and its retry schedule starts over.
#[utoipa::path(post, path = "/v1/deliveries/{deliveryId}/replay", tag = "Webhooks", security(("token" = ["admin"])),
    responses((status = 202, body = Delivery)))]
async fn replay_delivery(
    State(service): Api,
    Path(id): Path<DeliveryId>,
    Body(caller, _): Body,
) -> Created<Delivery> {
    Ok((StatusCode::ACCEPTED, Json(service.webhooks.replay_delivery(&caller, id).await?)))
}
