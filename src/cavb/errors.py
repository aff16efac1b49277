"""Errors that a user can act on. Each message gives the cause, then the remedy."""


class CavbError(Exception):
    """The base of every error that the command prints without a traceback."""


class DataError(CavbError, ValueError):
    """The panel, or a file that goes with it, cannot be used as it is."""


class SettingsError(CavbError, ValueError):
    """An option has a name or a value that does not work."""


class FolderError(CavbError):
    """A study folder cannot be read or written."""


class WriteError(CavbError, OSError):
    """A file cannot be written, most often because its disk is full."""


class FitError(CavbError):
    """A fit ended without a usable model."""


def require(condition: object, message: str) -> None:
    """Refuse a setting unless `condition` holds."""
    if not condition:
        raise SettingsError(message)
