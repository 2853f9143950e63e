"""What a worker's threads are told about it."""

from dataclasses import dataclass

from ..api import Address


@dataclass(frozen=True)
class Settings:
    address: Address
    types: list[str]
    name: str
    concurrency: int
    lease_seconds: int
