"""The commands that a wheel installs. Each becomes the program of its name in the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # Under `./dev exec`, a checkout's package may come before the installed one.
    for folder in sys.modules["dtc"].__path__:
        if (program := Path(folder, "bin", name)).exists():
            os.execv(program, [str(program), *sys.argv[1:]])
    sys.exit(f"error: the package dtc lacks bin/{name}; install it again")


def dtc() -> NoReturn:
    _become("dtc")


def dtc_opt() -> NoReturn:
    _become("dtc-opt")


def dtc_run() -> NoReturn:
    _become("dtc-run")
