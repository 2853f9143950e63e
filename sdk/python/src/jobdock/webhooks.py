"""Verifies a webhook with the Standard Webhooks library, and gives Jobdock's own errors."""

import re
import time
from collections.abc import Mapping

from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

from .errors import InvalidWebhook
from .models import Event

# The library's own limit, which cannot be raised.
LONGEST_TOLERANCE = 300


def verify_webhook(
    body: bytes | str, headers: Mapping[str, str], secret: str, *, tolerance_seconds: float = LONGEST_TOLERANCE
) -> Event:
    """Gives the event, or raises `InvalidWebhook`. `body` must be the request's body as it came, not parsed."""
    if not isinstance(body, str | bytes | bytearray | memoryview):
        raise TypeError("verify_webhook needs the body as it came, as a string or as bytes. This one has been parsed.")
    if tolerance_seconds > LONGEST_TOLERANCE:
        raise ValueError(f"tolerance_seconds can be at most {LONGEST_TOLERANCE}, and is {tolerance_seconds:g}.")
    verifier = _verifier_for(secret)

    named = {name.lower(): value for name, value in headers.items()}
    for name in ("webhook-id", "webhook-timestamp", "webhook-signature"):
        if not named.get(name):
            raise InvalidWebhook(f"The request has no header {name!r}.")
    sent_at = named["webhook-timestamp"]
    if not re.fullmatch("[0-9]+", sent_at) or abs(time.time() - float(sent_at)) > tolerance_seconds:
        raise InvalidWebhook(f"The timestamp is not within {tolerance_seconds:g} seconds of now.")

    try:
        return Event.model_validate({**verifier.verify(body, named), "id": named["webhook-id"]})
    except (WebhookVerificationError, UnicodeEncodeError) as cause:
        raise InvalidWebhook("The signature does not match the body and the secret.") from cause
    except (TypeError, ValueError) as cause:
        raise InvalidWebhook("The body is signed, but is not an event.") from cause


def _verifier_for(secret: str) -> Webhook:
    try:
        return Webhook(secret)
    except (EmptyWebhookSecretError, ValueError) as cause:
        raise ValueError("The webhook's secret is empty, or is not whsec_ followed by base64.") from cause
