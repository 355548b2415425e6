"""dtc compiles a model, written once for one device, into a program that trains it on many.

Get a model from `ModelBuilder`, `models` or `from_torch`, `compile` it, and step a `Trainer`.
"""

import pkgutil as _pkgutil
import typing as _typing

from dtc import _loading
from dtc._errors import DtcWarning as DtcWarning
from dtc._errors import Error as Error
from dtc._errors import InputError as InputError

# In a checkout, the native module lies in the build's folder.
__path__ = _pkgutil.extend_path(__path__, __name__)

with _loading.loading_native_module():
    from dtc import _native
    from dtc import models as models
    from dtc._compile import compile as compile
    from dtc._compile import print_ir as print_ir
    from dtc._convert import TensorLike as TensorLike
    from dtc._native import *  # noqa: F403

__version__ = _native._version()

if _typing.TYPE_CHECKING:
    from dtc._torch import ImportedModel as ImportedModel
    from dtc._torch import from_torch as from_torch
else:
    __all__ = [name for name in dir() if not name.startswith("_")]

    def __getattr__(name):
        # PyTorch is optional, and takes seconds to import.
        if name not in ("ImportedModel", "from_torch"):
            raise AttributeError(f"module 'dtc' has no attribute {name!r}")
        try:
            from dtc import _torch
        except ModuleNotFoundError as error:
            error.add_note(
                f"dtc.{name} needs torch and safetensors, which are the extra dtc[torch]"
            )
            raise
        return getattr(_torch, name)
