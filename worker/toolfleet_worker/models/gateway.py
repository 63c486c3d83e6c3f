"""The worker's way to every model."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from toolfleet_language.definitions.agents import Model
from toolfleet_scheduler.conversation import Reply, Turn

if TYPE_CHECKING:
    from toolfleet_worker.models.client import ModelClient


class ModelGateway:
    """Keeps one client, with its open connections, for each model. Use it from one event loop."""

    def __init__(self) -> None:
        self._clients: dict[bytes, ModelClient] = {}
        self._opening = asyncio.Lock()

    async def take_turn(self, model: Model, turn: Turn, on_text: Callable[[str], None]) -> Reply:
        """Ask the rendered model once, or raise `ModelFailure`.

        `on_text` gets the reply's text as it arrives. It runs on the loop, so it must neither block nor raise.
        """
        key = msgspec.json.encode(model)
        if key not in self._clients:
            async with self._opening:
                if key not in self._clients:
                    # The imports take seconds, which the other calls on this loop cannot spare.
                    self._clients[key] = await asyncio.to_thread(_open_client, model)
        return await self._clients[key].take_turn(turn, on_text)

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].close()


def _open_client(model: Model) -> "ModelClient":
    from toolfleet_worker.models.client import ModelClient

    return ModelClient(model)
