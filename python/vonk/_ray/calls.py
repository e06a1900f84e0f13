"""Frames on sockets, and calls to actors that may have frozen."""

import asyncio
import contextlib
import socket
from typing import Any

from ray.exceptions import RayError, RayTaskError, RuntimeEnvSetupError

# A stretch of a stream or of a file, in one call.
CHUNK = 4 << 20
# How a call to an actor can fail.
FAILURES = (RayError, asyncio.TimeoutError)


class Line:
    """A socket that carries frames, as the engine writes them: a length, and so many bytes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def open(cls, end: socket.socket) -> "Line":
        return cls(*await asyncio.open_connection(sock=end, limit=CHUNK))

    async def receive(self) -> bytes:
        """Raises `EOFError` once the other end has hung up."""
        try:
            length = int.from_bytes(await self.reader.readexactly(8), "little")
            return await self.reader.readexactly(length)
        except ConnectionError as error:
            raise EOFError from error

    def send(self, *frames: bytes) -> None:
        for frame in frames:
            if not self.writer.is_closing():
                self.writer.writelines([len(frame).to_bytes(8, "little"), frame])

    async def send_pieces(self, pieces: list[bytes]) -> None:
        """Sends one frame, without ever holding all of it in a buffer."""
        for piece in [sum(map(len, pieces)).to_bytes(8, "little"), *pieces]:
            await self.write(piece)

    async def write(self, data: bytes) -> None:
        """Under uvloop, which Ray uses if it is there, writing to a closed socket would raise."""
        with contextlib.suppress(ConnectionError):
            if not self.writer.is_closing():
                self.writer.write(data)
                await self.writer.drain()


async def answer(actor: Any, call: Any, patience: float) -> Any:
    """The result of a call, which may take any time for as long as the actor answers pings.

    Ray itself needs a minute to give up on a frozen node.
    """
    result = asyncio.ensure_future(call)
    try:
        while not (await asyncio.wait([result], timeout=patience / 4))[0]:
            await asyncio.wait_for(actor.ping.remote(), patience)
        return result.result()
    finally:
        result.cancel()


def describe(failure: BaseException) -> str:
    """Ray's own messages run to pages."""
    if isinstance(failure, RayTaskError):
        return str(failure.cause)
    if isinstance(failure, RuntimeEnvSetupError):
        return str(failure).strip()
    if isinstance(failure, asyncio.TimeoutError):
        return "it stopped answering"
    return f"Ray reports {type(failure).__name__}"
