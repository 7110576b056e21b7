"""Exceptions and warnings. Their text comes from the library."""


class TurbidError(RuntimeError):
    """The base of every error that this package raises."""


class InputError(TurbidError, ValueError):
    """A key, a value or a combination that cannot be run."""

    key: str | None = None  # its path, such as "Domain.Media", if the message names one


class FileError(TurbidError, OSError):
    """A file that cannot be found, read or written."""


class DeviceError(TurbidError):
    """A device that is absent, or that failed."""


class TurbidWarning(UserWarning):
    """The run went on, but perhaps not as it was meant."""


# By turbid_status.
ERRORS: dict[int, type[TurbidError]] = {
    1: InputError,
    2: InputError,
    3: FileError,
    4: DeviceError,
    5: DeviceError,
}
