"""Files on their way to and from the server, for a client and for a running job."""

import os
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path

import httpx2

from .api import Api, path
from .models import StoredFile

FilePath = str | os.PathLike[str]


def name_for(source: bytes | FilePath, name: str | None) -> str:
    if name is not None:
        return name
    if isinstance(source, bytes):
        raise TypeError("Bytes need a file name. Pass name=.")
    return Path(source).name


async def upload(api: Api, source: bytes | FilePath, name: str, lease: Mapping[str, str]) -> StoredFile:
    async def attempt() -> httpx2.Response:
        size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        content = source if isinstance(source, bytes) else api.transport.content_of(Path(source))
        query = {"name": name, **lease}
        return await api.send("POST", path("files"), content, query=query, headers={"content-length": str(size)})

    # A repeat does no harm: a spare file that nobody uses expires, and a job lists the same output only once.
    return StoredFile.model_validate((await api.retrying(attempt)).json())


async def read(api: Api, file_id: str, lease: Mapping[str, str]) -> bytes:
    return (await api.retrying(lambda: api.send("GET", path("files", file_id), query=lease))).content


async def download(api: Api, file_id: str, target: FilePath, lease: Mapping[str, str]) -> None:
    async def attempt() -> None:
        response = await api.send("GET", path("files", file_id), query=lease, stream=True)
        try:
            async with aclosing(api.transport.chunks(response)) as chunks:
                with Path(target).open("wb") as file:  # noqa: ASYNC230
                    async for chunk in chunks:
                        file.write(chunk)
        except httpx2.TransportError as cause:
            raise api.no_answer(cause) from cause

    await api.retrying(attempt)
