"""The `vonk` command."""

import signal
import sys

from vonk import _native


def main() -> None:
    # Python's own handler would wait for the command to return, and `history` never does.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(sys.argv, sys.executable))


if __name__ == "__main__":
    main()
