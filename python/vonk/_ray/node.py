"""The bridge's view of one node: whether it is fit, and what it has been sent."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray

from vonk._ray import files
from vonk._ray.actors import FileServer, server_name
from vonk._ray.calls import CHUNK, answer

NODE_ID = "ray.io/node-id"


class Unfit(Exception):
    """A node that cannot take part in this application, and why."""


@dataclass
class Needs:
    """What each node must have."""

    shared: str
    contents: dict[str, files.Status] = field(default_factory=dict)
    # The local paths that the application has used.
    paths: set[str] = field(default_factory=set)
    # Held while new paths are checked, which may take them out again.
    deciding: asyncio.Lock = field(default_factory=asyncio.Lock)


def _identity(runs_python: bool) -> Callable[[], dict[str, str]]:
    # A local function travels by value, so it runs on a node that has no vonk too.
    def identity() -> dict[str, str]:
        import platform

        found = {
            "platform": f"{platform.system()} {platform.machine()}",
            "Python": ".".join(platform.python_version_tuple()[:2]),
            "vonk": "missing",
        }
        with contextlib.suppress(ImportError):
            from vonk import _native

            found["vonk"] = _native.VERSION
            # Code travels to workers as places in this library.
            found["build of vonk"] = _native.build() if runs_python else ""
        return found

    return identity


class Node:
    """A node, for as long as its file server lives."""

    def __init__(self, number: int, info: dict[str, Any], needs: Needs, patience: float) -> None:
        self.number, self.id = number, str(info["NodeID"])
        self.name = f"{info['NodeManagerHostname']} ({info['NodeManagerAddress']}, {self.id[:8]})"
        self.cpus = int(info["Resources"].get("CPU", 0))
        self.memory = int(info["Resources"].get("memory", 0))
        loop = asyncio.get_running_loop()
        # Whether executors may use it, and later why they no longer can.
        self.is_fit: asyncio.Future[bool] = loop.create_future()
        self.end: asyncio.Future[str] = loop.create_future()
        self.has_host = asyncio.Event()
        self._here = {"num_cpus": 0, "label_selector": {NODE_ID: self.id}}
        self._needs, self._patience = needs, patience
        self._sent: dict[str, files.Status] = {}
        self._sending = asyncio.Lock()
        self._server: Any = None

    async def compare(self, runs_python: bool) -> None:
        """Raises if it differs from the driver's machine in what matters."""
        identity = _identity(runs_python)
        probe: Any = ray.remote(identity)
        theirs = await probe.options(**self._here, max_retries=0).remote()
        for what, own in identity().items():
            if theirs[what] != own:
                raise Unfit(f"its {what} is {theirs[what]}, and the driver's is {own}")

    async def join(self, application: str, local_dir: str | None) -> None:
        server: Any = ray.remote(FileServer)
        self._server = server.options(
            **self._here, name=server_name(application, self.number)
        ).remote()
        self.root, self.shared = await self._server.open.remote(local_dir)
        checked: set[str] = set()
        while unchecked := sorted(self._needs.paths - checked):
            if path := await self.first_unshared(unchecked):
                async with self._needs.deciding:
                    if path in self._needs.paths:
                        raise Unfit(f"it does not see {path} as the driver does")
            else:
                checked.update(unchecked)

    async def watch(self) -> None:
        """Raises when the file server has died or frozen."""
        await self._call("idle")

    async def ping(self) -> None:
        await self._call("ping")

    def forget(self, executor: int) -> None:
        """Has the files of a dead executor removed, and does not wait for that."""
        if not self.end.done():
            self._server.forget.remote(executor)

    def dismiss(self, reason: str) -> None:
        if not self.end.done():
            self.end.set_result(reason)
            if not self.is_fit.done():
                self.is_fit.set_result(False)
            if self._server:
                asyncio.get_running_loop().run_in_executor(None, ray.kill, self._server)

    async def _call(self, method: str, *arguments: object) -> Any:
        call = getattr(self._server, method).remote(*arguments)
        return await answer(self._server, call, self._patience)

    async def first_unshared(self, paths: list[str]) -> str | None:
        """A file may be the driver's own or a copy. A folder has a new name, so it is no copy."""
        theirs = await self._call("statuses", paths)
        ours = await asyncio.to_thread(files.statuses, paths)
        for path, own, other in zip(paths, ours, theirs):
            if own is None or (other and files.is_folder(own) and files.is_folder(other)):
                continue
            if other is None or other.size != own.size:
                return path
            if other.modified != own.modified:
                digests = self._call("digest", path), asyncio.to_thread(files.digest, path)
                if len(set(await asyncio.gather(*digests))) > 1:
                    return path
        return None

    async def catch_up(self) -> None:
        """Brings its copy of the shared folder up to date."""
        async with self._sending:
            contents = self._needs.contents
            if contents is self._sent:
                return
            if gone := list(self._sent.keys() - contents.keys()):
                await self._call("remove", gone)
            for name, status in contents.items():
                # A file that has gone since is no longer needed.
                with contextlib.suppress(FileNotFoundError):
                    await self._send(name, status)
            self._sent = contents

    async def _send(self, name: str, status: files.Status) -> None:
        old = self._sent.get(name)
        if old == status:
            return
        # Unpersisting a broadcast only touches its file.
        is_touched = old and old[:3] == status[:3] and status.size > CHUNK
        is_new = not (files.is_folder(status) or is_touched)
        if is_new:
            chunks = files.chunks(os.path.join(self._needs.shared, name))
            for number, chunk in enumerate(chunks if status.size else [b""]):
                await self._call("write", chunk, number == 0)
        await self._call("put", name, status, is_new)
