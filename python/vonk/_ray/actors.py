"""The actors: one on each node for its files, and one around each executor process."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray

from vonk import _native, _worker
from vonk._ray import files
from vonk._ray.calls import CHUNK, FAILURES, Line, answer, describe

# Ray sends a result under 100 KB with the call's reply. That takes a third of the time of sending
# it through two object stores, so a fetch has many small results.
_INLINE = 100_000
_MOST_PIECES = 44


def server_name(application: str, node: int) -> str:
    return f"vonk-{application}-node-{node}"


class FileServer:
    """Owns a node's scratch folder: the copy of the shared folder, and the map outputs."""

    def __init__(self) -> None:
        self._for_life = contextlib.ExitStack()
        self._pinger = ThreadPoolExecutor(1)

    async def open(self, local_dir: str | None) -> tuple[str, str]:
        """Gives the scratch folder, and the shared folder in it."""
        self._folder = _native.NodeFolder(local_dir)
        self._for_life.enter_context(files.removed_at_exit(self._folder.path))
        return self._folder.path, self._folder.shared

    async def ping(self) -> None:
        """Goes through the node's object store, without which nothing large can be sent."""
        await asyncio.wrap_future(self._pinger.submit(ray.put, None))

    async def idle(self) -> None:
        """Never returns, so that the caller learns at once when this actor dies."""
        await asyncio.Event().wait()

    async def read(self, request: bytes, count: int) -> list[bytes]:
        """The reply in `count` pieces, of which only the last can be large."""
        return await asyncio.to_thread(self._folder.serve, request, count, _INLINE)

    async def statuses(self, paths: list[str]) -> list[files.Status | None]:
        return await asyncio.to_thread(files.statuses, paths)

    async def digest(self, path: str) -> str:
        return await asyncio.to_thread(files.digest, path)

    async def write(self, chunk: bytes, is_first: bool) -> None:
        """Adds to the file that is arriving. It gets its name only when it is whole."""

        def write() -> None:
            with open(self._arriving, "wb" if is_first else "ab") as file:
                file.write(chunk)

        await asyncio.to_thread(write)

    async def put(self, name: str, status: files.Status, has_arrived: bool) -> None:
        path = os.path.join(self._folder.shared, name)
        if files.is_folder(status):
            return os.makedirs(path, exist_ok=True)
        if has_arrived:
            os.chmod(self._arriving, status.mode)
            os.replace(self._arriving, path)
        os.utime(path, ns=(status.modified, status.modified))

    async def remove(self, names: list[str]) -> None:
        for path in (os.path.join(self._folder.shared, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                (shutil.rmtree if os.path.isdir(path) else os.remove)(path)

    async def forget(self, executor: int) -> None:
        await asyncio.to_thread(self._folder.remove, executor)

    @property
    def _arriving(self) -> str:
        return os.path.join(self._folder.path, "arriving")


class Host:
    """Hosts one executor process at a time. The process ends when this actor does."""

    def __init__(self, application: str, patience: float) -> None:
        self._application, self._patience = application, patience
        self._servers: dict[int, Any] = {}
        # A guess for the next fetch, from the sizes of recent ones.
        self._pieces = _MOST_PIECES

    async def ping(self) -> str:
        return str(ray.get_runtime_context().get_node_id())

    async def start(
        self, command: list[str], environment: dict[str, str], folder: str, cores: int
    ) -> list[int]:
        """Gives the descriptors of the lines on which the executor can fetch."""
        ours, theirs = zip(*(socket.socketpair() for _ in range(cores + 1)))
        for end in ours:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        lines = [end.fileno() for end in theirs[1:]]
        self._process = await asyncio.create_subprocess_exec(
            *command or _worker.command(),
            stdin=theirs[0],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=lines,
            env=os.environ | environment,
            cwd=folder if os.path.isdir(folder) else None,
            start_new_session=True,
        )
        for end in theirs:
            end.close()
        self._orders, *fetches = [await Line.open(end) for end in ours]
        self._said: asyncio.Queue[tuple[int, bytes]] = asyncio.Queue(4)
        self._tasks = [asyncio.create_task(self._fetch_for(line)) for line in fetches]
        self._tasks.append(asyncio.create_task(self._listen()))
        return lines

    async def send(self, orders: bytes) -> None:
        await self._orders.write(orders)

    async def receive(self) -> list[tuple[int, bytes]]:
        """What the executor has written: reports as stream 0, and what it has printed as 1 and 2.

        Stream -1 says how it ended.
        """
        said = [await self._said.get()]
        return said + [self._said.get_nowait() for _ in range(self._said.qsize())]

    async def _listen(self) -> None:
        async def pass_on(number: int, stream: Any) -> None:
            with contextlib.suppress(ConnectionError):
                while chunk := await stream.read(CHUNK):
                    await self._said.put((number, chunk))

        process = self._process
        printed: asyncio.Future[Any] = asyncio.gather(
            pass_on(1, process.stdout), pass_on(2, process.stderr)
        )
        await pass_on(0, self._orders.reader)
        self._orders.writer.close()
        # It may have closed its socket without ending, and may have children of its own.
        ended = asyncio.ensure_future(process.wait())
        await asyncio.wait([ended], timeout=1)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await asyncio.wait([printed, ended], timeout=1)
        code = process.returncode or 0
        names = {own.value: own.name for own in signal.Signals}
        how = f"signal: {names.get(-code, -code)}" if code < 0 else f"exit status: {code}"
        await self._said.put((-1, how.encode()))

    async def _fetch_for(self, line: Line) -> None:
        """Each request is passed on as it comes, and the replies go back in order."""

        async def reply(node: int, request: bytes, after: asyncio.Task[None] | None) -> None:
            failure, pieces = await self._fetch(node, request)
            if after:
                await after
            line.send(failure.encode())
            await line.send_pieces(pieces)

        last = None
        with contextlib.suppress(EOFError), contextlib.closing(line.writer):
            while True:
                node = int.from_bytes(await line.receive(), "little")
                last = asyncio.create_task(reply(node, await line.receive(), last))

    async def _fetch(self, node: int, request: bytes) -> tuple[str, list[bytes]]:
        """Gives why it failed, or else the reply."""
        try:
            if node not in self._servers:
                name = server_name(self._application, node)
                self._servers[node] = await asyncio.to_thread(ray.get_actor, name)
            server, count = self._servers[node], self._pieces
            results = server.read.options(num_returns=count).remote(request, count)
            # Only the last can be in an object store. The others have come with it.
            last = await answer(server, results[-1], self._patience)
            pieces = [*await asyncio.to_thread(ray.get, results[:-1]), last]
            needed = 2 + 2 * sum(map(len, pieces)) // _INLINE
            self._pieces = min(max(needed, count - 1), _MOST_PIECES)
            return "", pieces
        except (*FAILURES, ValueError) as failure:
            return f"its node cannot be reached: {describe(failure)}", []
