"""A wait that was not over when the job was claimed."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from .scope import Branch, current_branches

Kind = Literal["child", "callback", "sleep"]


@dataclass
class OpenWait:
    kind: Kind
    # What the server must hear of before the job can suspend.
    unsent: dict[str, Any]
    # Whether an earlier run has given it a deadline, which this worker's clock cannot place.
    has_old_deadline: bool
    # It gets a result only if the run lingers until the wait ends.
    future: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    branches: tuple[Branch, ...] = field(default_factory=current_branches)
    # The server has begun the wait between these two moments.
    opened_at: float = field(default_factory=time.monotonic)
    stored_at: float = field(default_factory=time.monotonic)

    @property
    def earliest_deadline(self) -> float:
        return -math.inf if self.has_old_deadline else self.opened_at + self._timeout

    @property
    def latest_deadline(self) -> float:
        return math.inf if self.has_old_deadline else self.stored_at + self._timeout

    @property
    def _timeout(self) -> float:
        return float(self.unsent.get("timeoutSeconds", math.inf))
