"""Receives Jobdock's webhooks, checks their signatures, and prints each event once.

The secret is in the answer to POST /v1/webhooks. A server sends to loopback only if started with
JOBDOCK_WEBHOOK_ALLOW_CIDRS=127.0.0.1/32.

    pip install standardwebhooks
    WEBHOOK_SECRET=whsec_... python3 examples/webhook_receiver.py 9000
"""

import os
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["WEBHOOK_SECRET"])
# Delivery is at least once, and a repeat has the same id. A real receiver keeps these in its database.
seen: set[str] = set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        # The signature covers the bytes as sent, so verify before parsing.
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            event = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(HTTPStatus.UNAUTHORIZED)
            return

        if self.headers["webhook-id"] not in seen:
            subject = event["data"]
            print(event["type"], subject.get("jobId") or subject.get("specId"), flush=True)
            seen.add(self.headers["webhook-id"])
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver)
    print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
