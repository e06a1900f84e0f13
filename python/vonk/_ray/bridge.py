"""The process that is Ray's driver. It ends when vonk's driver does, and the actors with it."""

import asyncio
import os
import threading
import traceback
from typing import Any

import ray

from vonk import _native
from vonk._ray import files
from vonk._ray.cluster import Cluster
from vonk._ray.driver import Driver
from vonk._ray.node import Unfit

_CONNECT_SECONDS = 30
_LEAVE_SECONDS = 3


def main() -> None:
    asyncio.run(_serve())


async def _serve() -> None:
    driver = await Driver.connect()
    plan, _ = await driver.listen()
    cluster = Cluster(plan, driver)
    with files.removed_at_exit(os.path.dirname(plan["shared"])):
        cluster.spawn(_join(plan, cluster))
        cluster.spawn(_obey(driver, cluster))
        try:
            await cluster.failure
        except EOFError:
            pass
        except Unfit as problem:
            driver.tell("broken", problem=str(problem))
        except Exception:
            driver.tell("broken", problem=f"the bridge to Ray failed: {traceback.format_exc()}")
        await driver.hang_up()
        # Ray may be stuck on a head that is gone, and Python would wait for its threads.
        leaving = threading.Thread(target=ray.shutdown)
        if ray.is_initialized():
            leaving.start()
            leaving.join(_LEAVE_SECONDS)
        os._exit(0)


async def _join(plan: dict[str, Any], cluster: Cluster) -> None:
    if plan["version"] != _native.VERSION:
        raise Unfit(
            f"the program has vonk {plan['version']}, but the Python package is {_native.VERSION}"
        )
    address = os.environ.get("RAY_ADDRESS") or "auto"
    if address.startswith(("ray://", "http")):
        raise Unfit("RAY_ADDRESS is a remote address. Run on a node, or in `ray job submit`")
    connect = asyncio.to_thread(ray.init, "auto", log_to_driver=False)
    try:
        await asyncio.wait_for(connect, _CONNECT_SECONDS)
    except Exception as error:
        cause = str(error).partition("\n")[0].partition(". ")[0] or "it does not answer"
        raise Unfit(
            f"no Ray cluster can be reached ({cause}). Run on one of its nodes or in `ray job "
            "submit`, set RAY_ADDRESS, or start one with `ray start --head`"
        ) from error
    await cluster.run()


async def _obey(driver: Driver, cluster: Cluster) -> None:
    while True:
        message, payload = await driver.listen()
        match message["kind"]:
            case "send":
                cluster.send(message["executor"], payload)
            case "share":
                cluster.share()
            case "require":
                cluster.spawn(cluster.require(os.fsdecode(payload).split("\0")))
