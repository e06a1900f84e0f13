"""Keeps a file server on each node, and executors on the cluster's CPUs."""

import asyncio
import itertools
import time
import uuid
from collections.abc import Coroutine
from typing import Any

import ray
from ray.exceptions import RayTaskError, RuntimeEnvSetupError

from vonk._ray import files
from vonk._ray.actors import Host
from vonk._ray.calls import FAILURES, describe
from vonk._ray.driver import Driver
from vonk._ray.link import Link, NotStarted
from vonk._ray.node import NODE_ID, Needs, Node, Unfit

# An executor with more would often wait for all its CPUs to be free at once.
_MOST_CORES = 4
_POLL_SECONDS = 0.5
_START_SECONDS = 30
_START_TRIES = 3


class Cluster:
    def __init__(self, plan: dict[str, Any], driver: Driver) -> None:
        self._plan, self._settings, self._driver = plan, plan["settings"], driver
        self._patience: float = self._settings["patience"]
        self._runs_python = not plan["command"]
        self._application = uuid.uuid4().hex
        self._needs = Needs(plan["shared"])
        self._numbers, self._executor_ids = itertools.count(1), itertools.count(1)
        # By Ray's ids. One that has been refused stays, so that it is not tried again.
        self._nodes: dict[str, Node] = {}
        self._refusals: dict[str, str] = {}
        self._links: dict[int, Link] = {}
        self._memory_per_core = 1 << 62
        self._planned_cores = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs `work` beside the rest. What it raises ends the application."""

        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()) and not self.failure.done():
                self.failure.set_exception(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(ended)

    def send(self, executor: int, orders: bytes) -> None:
        if link := self._links.get(executor):
            link.send(orders)

    def share(self) -> None:
        if (contents := files.contents(self._needs.shared)) != self._needs.contents:
            self._needs.contents = contents

    async def require(self, paths: list[str]) -> None:
        async def problem(node: Node) -> str | None:
            try:
                path = await node.first_unshared(paths)
            except RayTaskError as failure:
                return f"node {node.name} cannot read the driver's files: {describe(failure)}"
            except FAILURES:
                return None
            return path and (
                f"node {node.name} does not see {path} as the driver does. On Ray, files must be "
                "on s3:// or in a folder that all nodes share"
            )

        async with self._needs.deciding:
            # Nodes that have yet to join check these themselves.
            new = set(paths) - self._needs.paths
            self._needs.paths |= new
            nodes = [n for n in self._nodes.values() if n.is_fit.done() and not n.end.done()]
            found = next(filter(None, await asyncio.gather(*map(problem, nodes))), None)
            if found:
                self._needs.paths -= new
        self._driver.tell("required", problem=found)

    async def run(self) -> None:
        self.share()
        await self._find_nodes()
        for _ in range(self._settings["instances"] or 0):
            self._add_executors(self._settings["cores"] or 1, None)
        if not self._nodes:
            # The autoscaler starts a node only for something that waits.
            ray.remote(lambda: None).options(num_cpus=1).remote()
        self.spawn(self._announce())
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await self._find_nodes()
            if self._nodes and self._nodes.keys() <= self._refusals.keys():
                refusals = "; ".join(self._refusals[id] for id in self._nodes)
                raise Unfit(f"no node can run this application: {refusals}")

    async def _announce(self) -> None:
        """Lets the program go on once its executors are there, so that they share the first job."""

        def started_cores() -> int:
            return sum(link.ready_cores for link in self._links.values())

        began = time.monotonic()
        while time.monotonic() - began < (self._patience if started_cores() else _START_SECONDS):
            nodes = () if self._settings["instances"] else self._nodes.values()
            is_decided = all(node.is_fit.done() for node in nodes)
            if is_decided and 0 < self._planned_cores <= started_cores():
                break
            await asyncio.sleep(0.02)
        if not started_cores():
            self._driver.warn("waiting for free CPUs on the Ray cluster")
        self._driver.tell("ready", cores=max(self._planned_cores, 1))

    async def _find_nodes(self) -> None:
        alive = {
            info["NodeID"]: info for info in await asyncio.to_thread(ray.nodes) if info["Alive"]
        }
        for id in self._nodes.keys() - alive.keys():
            self._nodes.pop(id).dismiss("it has left the cluster")
        for id, info in alive.items():
            is_tried = id in self._refusals or (
                id in self._nodes and not self._nodes[id].end.done()
            )
            if info["Resources"].get("CPU", 0) >= 1 and not is_tried:
                node = self._nodes[id] = Node(
                    next(self._numbers), info, self._needs, self._patience
                )
                # Equal shares of memory make a task spill alike, wherever it runs.
                memory = self._settings["memory"] or node.memory // 2
                self._memory_per_core = min(self._memory_per_core, memory // node.cpus)
                self.spawn(self._keep_node(node))

    async def _keep_node(self, node: Node) -> None:
        try:
            await node.compare(self._runs_python)
            if self._settings["instances"]:
                # A file server would keep the autoscaler from taking an unused node away.
                await node.has_host.wait()
            await node.join(self._application, self._settings["local_dir"])
            if node.end.done():
                return
            node.is_fit.set_result(True)
            if not self._settings["instances"]:
                self._fill(node)
            await node.watch()
        except (Unfit, RayTaskError, RuntimeEnvSetupError) as problem:
            self._refuse(node, problem)
        except FAILURES as failure:
            node.dismiss(describe(failure))

    def _refuse(self, node: Node, error: Exception) -> str:
        problem = str(error) if isinstance(error, Unfit) else describe(error)
        if node.id not in self._refusals:
            self._refusals[node.id] = f"node {node.name} is refused: {problem}"
            self._driver.warn(self._refusals[node.id])
        node.dismiss(problem)
        return problem

    def _fill(self, node: Node) -> None:
        cores = self._settings["cores"]
        whole, rest = divmod(node.cpus, cores or _MOST_CORES)
        for size in [cores] * whole if cores else [_MOST_CORES] * whole + [rest] * bool(rest):
            self._add_executors(size, node)

    def _add_executors(self, cores: int, node: Node | None) -> None:
        """A Python process can use one core."""
        self._planned_cores += cores
        for size in [1] * cores if self._runs_python else [cores]:
            self.spawn(self._keep_executor(size, node))

    async def _keep_executor(self, cores: int, home: Node | None) -> None:
        """Keeps one executor alive: on `home` while that lasts, or else wherever Ray puts it."""
        while not (home and home.end.done()):
            unusable = [id for id, node in self._nodes.items() if node.end.done()]
            place = home.id if home else f"!in({','.join(unusable or ['none'])})"
            host_class: Any = ray.remote(Host)
            host = host_class.options(
                num_cpus=cores, label_selector={NODE_ID: place}, scheduling_strategy="SPREAD"
            ).remote(self._application, self._patience)
            try:
                node = self._nodes.get(await host.ping.remote())
                if node:
                    node.has_host.set()
                failed_starts = 0
                while node and await node.is_fit and not node.end.done():
                    try:
                        await self._run_executor(host, cores, node)
                        failed_starts = 0
                    except NotStarted as problem:
                        failed_starts += 1
                        if failed_starts >= _START_TRIES and not self._has_executor(node):
                            self._refuse(node, problem)
                        else:
                            await asyncio.sleep(min(_POLL_SECONDS * failed_starts, _START_SECONDS))
            except FAILURES:
                pass
            await asyncio.to_thread(ray.kill, host)
            await asyncio.sleep(_POLL_SECONDS)

    def _has_executor(self, node: Node) -> bool:
        return any(link.node is node and link.ready_cores for link in self._links.values())

    async def _run_executor(self, host: Any, cores: int, node: Node) -> None:
        """Runs one process to its end. Raises if its host has failed."""
        link = Link(next(self._executor_ids), host, node, self._driver, self._patience)
        self._links[link.executor] = link
        how = "the bridge has failed"
        try:
            how = await link.run(self._plan, cores, self._memory_per_core * cores)
        except NotStarted as problem:
            how = str(problem)
            raise
        except (Unfit, RayTaskError) as problem:
            how = self._refuse(node, problem)
        except FAILURES as failure:
            how = describe(failure)
            raise
        finally:
            del self._links[link.executor]
            reason = f"executor {link.executor} on {node.name} died ({how})"
            self._driver.tell("lost", executor=link.executor, reason=reason)
            node.forget(link.executor)
