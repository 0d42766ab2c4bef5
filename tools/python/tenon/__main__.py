"""Starts the `tenon` command that comes inside the wheel."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    tool = Path(__file__).with_name("_native") / "tenon"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execv(tool, ["tenon", *sys.argv[1:]])


if __name__ == "__main__":
    main()
