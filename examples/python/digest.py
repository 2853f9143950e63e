"""Reads documents, summarizes them, has a person check the summary, and mails it once. See ../README.md."""

import os
import sys
from datetime import timedelta
from urllib.parse import quote

import httpx2
from jobdock import ChildFailed, Context, PermanentError, Worker
from pydantic import BaseModel, Field

services = httpx2.AsyncClient(base_url=os.environ.get("SERVICES_URL", "http://127.0.0.1:8090"))
worker = Worker(concurrency=20)


class Order(BaseModel):
    documents: list[str] = Field(min_length=1, description="The names of the documents.")
    to: str = Field(description="Who gets the digest.")


class Mail(BaseModel):
    to: str
    text: str


class Receipt(BaseModel):
    sent: bool


# The limit holds across all workers. Others use the store too, so it may still answer 429.
@worker.job("read_document", rate_limit={"limit": 5, "per_seconds": 1})
async def read_document(ctx: Context, name: str) -> str:
    response = await services.get(f"/documents/{quote(name, safe='')}")
    if response.status_code == 429:
        await ctx.snooze(int(response.headers["retry-after"]))
    if response.status_code == 404:
        raise PermanentError(f"There is no document {name}.")
    return response.raise_for_status().text


@worker.job("send_mail")
async def send_mail(ctx: Context, mail: Mail) -> None:
    # The mailer cannot tell a repeat from a new mail, so this job must never run twice.
    await ctx.commit()
    (await services.post("/mail", json=mail.model_dump())).raise_for_status()


worker.define("check_digest", manual=True, description="Check this digest before it is mailed.")


@worker.job("digest", tool=True, child_types=["read_document", "check_digest", "send_mail"])
async def digest(ctx: Context, order: Order) -> Receipt:
    """Summarizes documents, and mails the summary once a person has checked it."""
    texts = await ctx.map("read", read_document, order.documents, return_exceptions=True)
    summary = await ctx.step("summarize", lambda: summarize(texts))
    review = await ctx.review("check", "check_digest", Mail(to=order.to, text=summary), timeout=timedelta(days=7))
    if review.approved:
        await ctx.invoke("send", send_mail, review.value)
    return Receipt(sent=review.approved)


def summarize(texts: list[str | ChildFailed]) -> str:
    """Takes each document's first sentence. A call to a language model would go here."""
    return " ".join(
        f"({text.outcome.error})" if isinstance(text, ChildFailed) else first_sentence(text) for text in texts
    )


def first_sentence(text: str) -> str:
    return "".join(text.partition(".")[:2])


if __name__ == "__main__":
    if sys.argv[1:] == ["sync"]:
        worker.sync_types()
    else:
        worker.run()
