"""The bridge's line to the driver, and to the user's terminal. The other side is `bridge.rs`."""

import contextlib
import json
import os
import socket
from typing import Any

from vonk._ray.calls import Line


class Driver:
    def __init__(self, line: Line, terminal: dict[int, int]) -> None:
        self._line, self._terminal = line, terminal

    @classmethod
    async def connect(cls) -> "Driver":
        """Takes the standard streams for itself, since Ray prints pages of notices to them."""
        end, terminal = socket.socket(fileno=os.dup(0)), {1: os.dup(1), 2: os.dup(2)}
        with open(os.devnull, "r+b") as nothing:
            for stream in range(3):
                os.dup2(nothing.fileno(), stream)
        return cls(await Line.open(end), terminal)

    async def listen(self) -> tuple[dict[str, Any], bytes]:
        return json.loads(await self._line.receive()), await self._line.receive()

    def tell(self, kind: str, payload: bytes = b"", **fields: object) -> None:
        # A name that is not UTF-8 would be refused as JSON.
        message = json.dumps({"kind": kind, **fields}, ensure_ascii=False)
        self._line.send(message.encode(errors="replace"), payload)

    async def hang_up(self) -> None:
        with contextlib.suppress(ConnectionError):
            self._line.writer.close()
            await self._line.writer.wait_closed()

    def show(self, stream: int, printed: bytes) -> None:
        with contextlib.suppress(OSError), open(self._terminal[stream], "wb", closefd=False) as out:
            out.write(printed)

    def warn(self, message: str) -> None:
        self.show(2, f"vonk: {message}\n".encode(errors="replace"))
