"""A handle on one run."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import aclosing, asynccontextmanager
from typing import Literal

from msgspec import UNSET

from toolfleet.api.calls import reads, verbs
from toolfleet.api.calls.base import T
from toolfleet.api.calls.streams import FollowEvents
from toolfleet.client.errors import RunFailed
from toolfleet.client.transport import Patience, Transport, insist
from toolfleet.client.waits import Waits
from toolfleet_language.definitions.common import Json
from toolfleet_language.errors import UnavailableError
from toolfleet_scheduler.records import ENDED, RunStatus
from toolfleet_scheduler.views import Ending, LogView, Reason, RunDetail, RunEvent, RunView, StepDetail, StepView

_LAST_LOOK_SECONDS = 5.0


class AsyncRun:
    """`step` is needed only when several steps wait."""

    def __init__(self, id: str, transport: Transport, waits: Waits) -> None:
        self.id = id
        self._transport = transport
        self._waits = waits

    def __repr__(self) -> str:
        return f"AsyncRun({self.id!r})"

    async def result(self, timeout: float | None = None) -> Json:
        """Wait for the output. Raises `RunFailed`, or `TimeoutError`, which leaves the run alone."""
        ending = await self._ending(timeout)
        run, output = _view(ending), ending.output
        if run.status == "succeeded" and output is UNSET:
            call = reads.GetResult(self.id)
            result = await (insist(self._transport, call, None) if timeout is None else insist(self._transport, call))
            run, output = result.run, result.output
        if run.status != "succeeded":
            raise RunFailed(run)
        return output

    async def wait(self, timeout: float | None = None) -> RunView:
        """Wait for the run to end, in whatever way."""
        return _view(await self._ending(timeout))

    async def _ending(self, timeout: float | None) -> Ending:
        try:
            async with asyncio.timeout(timeout):
                if ending := await self._transport.glance(self.id):
                    return ending
                async with self._attended() as attendant:
                    return await _unless_failing(attendant, self._waits.ending(self.id))
        except TimeoutError:
            pass
        # However short the time was, a run that has ended gives its result.
        try:
            run = await asyncio.wait_for(self._transport.ask(reads.GetStatus(self.id)), _LAST_LOOK_SECONDS)
        except (TimeoutError, UnavailableError) as outage:
            raise TimeoutError(f'No news of run "{self.id}" came in {timeout:g} s. {outage}'.strip()) from None
        if run.status not in ENDED:
            raise TimeoutError(f'Run "{self.id}" is still {run.status}, and the time is up. Its why() says why.')
        return Ending(self.id, run)

    async def events(self, after: int = 0) -> AsyncGenerator[RunEvent, None]:
        """The events after that id, as they happen, until the run ends."""
        async with self._attended() as attendant, aclosing(self._events(after)) as events:
            while event := await _unless_failing(attendant, anext(events, None)):
                yield event

    async def _events(self, after: int) -> AsyncGenerator[RunEvent, None]:
        patience = Patience()
        while True:
            try:
                async with aclosing(self._transport.follow(FollowEvents(self.id, after))) as events:
                    async for event in events:
                        patience.renew()
                        after = event.id
                        yield event
                return
            except UnavailableError as outage:
                await patience.endure(outage)

    @asynccontextmanager
    async def _attended(self) -> AsyncIterator[asyncio.Task[None]]:
        attendant = asyncio.create_task(self._transport.attend(self.id))
        try:
            yield attendant
        finally:
            await _stop(attendant)

    async def status(self) -> RunStatus:
        return (await insist(self._transport, reads.GetStatus(self.id))).status

    async def show(self, steps: int = reads.MOST_PER_PAGE) -> RunDetail:
        """The run with its input, output, usage and first steps."""
        return await insist(self._transport, reads.ShowRun(self.id, steps))

    async def steps(self, offset: int = 0, limit: int = reads.MOST_PER_PAGE) -> list[StepView]:
        return await insist(self._transport, reads.ListSteps(self.id, offset, limit))

    async def step(self, path: str) -> StepDetail:
        return await insist(self._transport, reads.GetStep(self.id, path))

    async def why(self) -> list[Reason]:
        """What the run waits for."""
        return await insist(self._transport, reads.Explain(self.id))

    async def logs(self, offset: int = 0, limit: int = reads.MOST_PER_PAGE) -> list[LogView]:
        return await insist(self._transport, reads.ListLogs(self.id, offset, limit))

    # These are sent once, since a second signal or approval could reach the next step that waits.

    async def signal(self, name: str, payload: Json = None) -> None:
        await self._transport.ask(verbs.Signal(self.id, name, payload))

    async def cancel(self) -> None:
        await self._transport.ask(verbs.Cancel(self.id))

    async def pause(self) -> None:
        await self._transport.ask(verbs.Pause(self.id))

    async def resume(self) -> None:
        await self._transport.ask(verbs.Resume(self.id))

    async def retry(self) -> None:
        """Continue a failed run from its failed steps."""
        await self._transport.ask(verbs.Retry(self.id))

    async def fork(self, task: str, *, id: str | None = None) -> "AsyncRun":
        """A new run on the current definition, which keeps the results before `task`."""
        return AsyncRun(await self._transport.ask(verbs.Fork(self.id, task, id)), self._transport, self._waits)

    async def approve(self, output: Json = None, *, step: str | None = None) -> None:
        await self._transport.ask(verbs.Approve(self.id, step, output))

    async def reject(self, reason: str = "", *, step: str | None = None) -> None:
        await self._transport.ask(verbs.Reject(self.id, step, reason))

    async def answer(self, text: str, *, step: str | None = None) -> None:
        await self._transport.ask(verbs.Answer(self.id, text, step))

    async def resolve(
        self, how: Literal["output", "retry", "fail"], output: Json = None, *, step: str | None = None
    ) -> None:
        """Settle a call that is in doubt, or a compensation that failed."""
        await self._transport.ask(verbs.Resolve(self.id, how, step, output))

    async def top_up(self, *, tokens: int = 0, usd: float = 0.0, step: str | None = None) -> None:
        await self._transport.ask(verbs.TopUp(self.id, tokens, usd, step))


def _view(ending: Ending) -> RunView:
    assert ending.run is not None
    return ending.run


async def _unless_failing(attendant: asyncio.Task[None], work: Awaitable[T]) -> T:
    """In local mode, what keeps the run from moving must end the wait too."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait((task, attendant), return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            attendant.result()
        return await task
    finally:
        await _stop(task)


async def _stop(task: asyncio.Future[T]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
