"""Arguments in, a call to the API out. Importing a command's module registers it."""

from cavb.cli.app import main

__all__ = ["main"]
