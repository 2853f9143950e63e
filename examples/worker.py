"""A worker in the standard library alone. The whole protocol is two calls: claim and report.

It runs jobs of the type `count_primes`, whose input is {"below": N}:

    JOBDOCK_TOKEN=... python3 examples/worker.py
"""

import json
import math
import os
import sys
import time
import urllib.error
import urllib.request
from typing import Any

URL = os.environ.get("JOBDOCK_URL", "http://127.0.0.1:8080")
TOKEN = os.environ["JOBDOCK_TOKEN"]
HEARTBEAT_SECONDS = 0.5

Job = dict[str, Any]


class Cancelled(Exception):
    """Someone has asked for the job to stop."""


class LeaseLost(Exception):
    """The job is no longer this worker's, and may be running elsewhere."""


def post(path: str, body: dict[str, Any]) -> Any:
    """Tries until the server answers. A repeated report is harmless, and a lost claim's lease lapses."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    request = urllib.request.Request(URL + path, json.dumps(body).encode(), headers)
    while True:
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)
        except OSError as error:
            if isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429:
                sys.exit(error.read().decode())
            print(f"{path}: {error}", file=sys.stderr)
            time.sleep(1)


def report(job: Job, action: str, **fields: Any) -> str:
    entry = {"jobId": job["jobId"], "lease": job["lease"], "action": action, **fields}
    return str(post("/v1/workers/report", {"reports": [entry]})["results"][0]["outcome"])


def heartbeat(job: Job, progress: int) -> None:
    """Renews the lease. The answer is how a worker learns that it should stop."""
    match report(job, "heartbeat", stage="counting", progress=progress):
        case "cancel_requested":
            raise Cancelled
        case "lease_lost":
            raise LeaseLost


def count_primes(job: Job) -> dict[str, int]:
    below = job["input"]["below"]
    primes, next_heartbeat = 0, time.monotonic()
    for number in range(2, below):
        if time.monotonic() >= next_heartbeat:
            heartbeat(job, progress=100 * number // below)
            next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        primes += all(number % divisor for divisor in range(2, math.isqrt(number) + 1))
    return {"primes": primes}


def run(job: Job) -> None:
    try:
        report(job, "complete", result=count_primes(job))
    except Cancelled:
        report(job, "cancelled")
    except LeaseLost:
        print(f"lost the lease of {job['jobId']}", file=sys.stderr)
    except (KeyError, TypeError):
        report(job, "fail", error='The input must be {"below": N}.', retry=False)


if __name__ == "__main__":
    while True:
        for claimed in post("/v1/workers/claim", {"types": ["count_primes"], "wait": 45})["jobs"]:
            run(claimed)
