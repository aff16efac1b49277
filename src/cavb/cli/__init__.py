"""Arguments in, a call to the API out. Importing a command's module registers it."""

from cavb.cli import check, compare, describe, ipca, live, prepare, report, simulate, study  # noqa: F401
from cavb.cli.app import main

__all__ = ["main"]
