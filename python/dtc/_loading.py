import contextlib
import importlib.util
import os
from collections.abc import Iterator

_LAUNCHER_VARIABLES = ("PMIX_RANK", "PMI_RANK", "SLURM_STEP_ID")


@contextlib.contextmanager
def loading_native_module() -> Iterator[None]:
    """Open MPI links UCX, which on loading takes over SIGHUP and spends 0.4 s patching libc.

    Only the ranks of a launcher can have a use for those patches.
    """
    if importlib.util.find_spec("dtc._native") is None:
        raise ImportError("dtc is not built: run `./dev build`, and then Python with `./dev exec`")
    wanted = {"UCX_DEBUG_SIGNO": "0"}
    if not any(name in os.environ for name in _LAUNCHER_VARIABLES):
        wanted["UCX_MEM_MMAP_HOOK_MODE"] = "none"
    added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
