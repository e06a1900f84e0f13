"""What differs between the driver and a worker."""

is_worker = False
# The application's private folder, which workers see too. On a cluster, each node has a copy.
folder: str | None = None
