"""What differs between the driver and a worker."""

import os
from collections.abc import Callable

is_worker = False
# The functions that the running task has loaded. One could change what another has captured.
functions_in_task: list[object] = []
# The application's private folder, which workers see too. On a cluster, each node has a copy.
folder: str | None = None

# Takes the secrets of the driver's latest context out of a text.
redact: Callable[[str], str] = str


def read_umask(scratch: str) -> int:
    """Reads the umask off a new file. `os.umask` would change it under other threads."""
    path = os.path.join(scratch, "umask")
    descriptor = os.open(path, os.O_CREAT, 0o777)
    try:
        return ~os.fstat(descriptor).st_mode & 0o777
    finally:
        os.close(descriptor)
        os.remove(path)
