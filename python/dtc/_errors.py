class Error(RuntimeError):
    """A failure while running, and the base of `InputError`."""

    __module__ = "dtc"


class InputError(Error, ValueError):
    """Bad input: a job, model, weights file, data file or argument. The message names it."""

    __module__ = "dtc"


class DtcWarning(UserWarning):
    """What the `dtc` command would print as a warning or a remark."""

    __module__ = "dtc"
