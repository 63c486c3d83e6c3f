"""Joining two connections."""

import asyncio
from contextlib import suppress
from typing import TypeAlias

Stream: TypeAlias = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Copy until the reader ends, and pass that end on."""
    try:
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
        with suppress(RuntimeError):  # it is closed already
            writer.write_eof()
    except OSError:
        writer.transport.abort()


async def relay(near: Stream, far: Stream) -> None:
    await asyncio.gather(pour(near[0], far[1]), pour(far[0], near[1]))
