"""Stand-ins for the two outside services of the digest application: a document store and a mailer.

Run `python examples/services.py PORT`. It prints its address, and then a line for each refusal and each mail.
"""

import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

READS_PER_SECOND = 3
reads: list[float] = []


class Services(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        """GET /documents/NAME gives a document, unless there have been too many requests."""
        reads[:] = [at for at in reads if at > time.monotonic() - 1]
        name = self.path.removeprefix("/documents/")
        if len(reads) >= READS_PER_SECOND:
            print("429", name, flush=True)
            self.answer(429, "Slow down.")
        elif name == "missing":
            self.answer(404, "There is no such document.")
        else:
            reads.append(time.monotonic())
            self.answer(200, f"All is well in {name}. The rest of this document gives the details.")

    def do_POST(self) -> None:
        """POST /mail takes a mail as JSON."""
        print("mail", self.rfile.read(int(self.headers["content-length"])).decode(), flush=True)
        self.answer(200, "Sent.")

    def answer(self, status: int, text: str) -> None:
        self.send_response(status)
        if status == 429:
            self.send_header("retry-after", "1")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Services)
print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
