"""Carries the bytes between the driver and one executor process."""

import asyncio
import os
from typing import Any

from vonk._ray.calls import CHUNK, answer
from vonk._ray.driver import Driver
from vonk._ray.node import Node, Unfit


class NotStarted(Unfit):
    """An executor ended while it started. Its node is unfit only if that keeps happening."""


class Link:
    def __init__(self, executor: int, host: Any, node: Node, driver: Driver, patience: float):
        self.executor, self.ready_cores = executor, 0
        self._host, self.node, self._driver, self._patience = host, node, driver, patience
        self._orders: asyncio.Queue[bytes] = asyncio.Queue()

    def send(self, orders: bytes) -> None:
        for start in range(0, len(orders), CHUNK):
            self._orders.put_nowait(orders[start : start + CHUNK])

    async def run(self, plan: dict[str, Any], cores: int, memory: int) -> str:
        """Starts the process, and says how it or its node has ended."""
        node = self.node
        # The last process may have ended because the node did.
        await node.ping()
        await node.catch_up()
        command = [os.path.join(node.shared, name) for name in plan["command"][:1]]
        command += plan["command"][1:]
        lines = await self._call("start", command, dict(plan["environment"]), os.getcwd(), cores)
        place = {"node": node.number, "host": node.name, "root": node.root, "lines": lines}
        self._driver.tell("started", executor=self.executor, cores=cores, memory=memory, **place)

        both = [
            asyncio.create_task(self._send_all()),
            asyncio.create_task(self._receive_all(cores)),
        ]
        try:
            done, _ = await asyncio.wait([node.end, *both], return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        finally:
            for task in both:
                task.cancel()

    async def _call(self, method: str, *arguments: object) -> Any:
        call = getattr(self._host, method).remote(*arguments)
        return await answer(self._host, call, self._patience)

    async def _send_all(self) -> str:
        """One call at a time, since Ray may reorder the calls of an async actor."""
        while True:
            orders = await self._orders.get()
            while len(orders) < CHUNK and not self._orders.empty():
                orders += self._orders.get_nowait()
            await self.node.catch_up()
            await self._call("send", orders)

    async def _receive_all(self, cores: int) -> str:
        while True:
            for stream, said in await self._call("receive"):
                if stream == 0:
                    self._driver.tell("received", said, executor=self.executor)
                    self.ready_cores = cores
                elif stream > 0:
                    self._driver.show(stream, said)
                elif self.ready_cores:
                    return str(said.decode())
                else:
                    raise NotStarted(f"an executor ended before it was ready ({said.decode()})")
