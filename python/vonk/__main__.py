"""The `vonk` command."""

import sys

from vonk import _native


def main() -> None:
    sys.exit(_native.command(sys.argv, sys.executable))


if __name__ == "__main__":
    main()
