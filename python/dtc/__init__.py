"""dtc compiles a model, written once for one device, into a program that trains it on many."""

from dtc._errors import Error, InputError

__all__ = ["Error", "InputError"]
