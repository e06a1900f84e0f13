"""What differs between the driver and a worker."""

is_worker = False
# The application's private folder, which the driver and its workers share.
folder: str | None = None
