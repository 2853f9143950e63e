"""Checks a webhook's signature, as Standard Webhooks defines it."""

import base64
import hmac
import json
import time
from collections.abc import Mapping

from .errors import InvalidWebhook
from .models import Event


def verify_webhook(
    body: bytes | str, headers: Mapping[str, str], secret: str, *, tolerance_seconds: float = 300
) -> Event:
    """Gives the event, or raises `InvalidWebhook`. `body` must be the request's body as it came, not parsed."""
    named = {name.lower(): value for name, value in headers.items()}
    try:
        event_id, sent_at, signatures = (named[f"webhook-{part}"] for part in ("id", "timestamp", "signature"))
    except KeyError as missing:
        raise InvalidWebhook(f"The request has no header {missing}.") from None

    content = body.encode() if isinstance(body, str) else body
    key = base64.b64decode(secret.removeprefix("whsec_"))
    if not key:
        raise ValueError("The webhook's secret is empty.")
    signed = f"{event_id}.{sent_at}.".encode(errors="replace") + content
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    # There are two while a secret is being rotated.
    if not any(hmac.compare_digest(expected, given) for given in signatures.encode(errors="replace").split()):
        raise InvalidWebhook("The signature does not match the body and the secret.")
    if abs(time.time() - int(sent_at)) > tolerance_seconds:
        raise InvalidWebhook(f"The timestamp is more than {tolerance_seconds:g} seconds from now.")
    return Event.model_validate({**json.loads(content), "id": event_id})
