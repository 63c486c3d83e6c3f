"""The workflows of the Temporal peer. Each step is an activity, so that it crosses a queue as ours do."""

import asyncio
from collections.abc import Awaitable
from datetime import timedelta

from temporalio import activity, workflow


@activity.defn
async def step(x: int) -> int:
    return x + 1


def call(x: int) -> Awaitable[int]:
    return workflow.execute_activity(step, x, start_to_close_timeout=timedelta(minutes=5))


@workflow.defn
class Steps:
    @workflow.run
    async def run(self, x: int, length: int) -> int:
        for _ in range(length):
            x = await call(x)
        return x - length


@workflow.defn
class FanOut:
    @workflow.run
    async def run(self, width: int) -> list[int]:
        return [value - 1 for value in await asyncio.gather(*map(call, range(width)))]
