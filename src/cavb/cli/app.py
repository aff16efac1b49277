"""The command itself, and the one place where errors become messages."""

import os
import sys
from typing import Annotated

import typer

import cavb
from cavb.garbage import collect_seldom

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cavb {cavb.__version__}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Models of stock returns: fit them, race them out of sample, trade them."""


def main() -> None:
    os.environ.setdefault("POLARS_THP", "1")  # Huge pages save a third of the time to read a file.
    collect_seldom()
    try:
        app(prog_name="cavb")
    except (cavb.CavbError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        sys.exit(
            f"error: This machine ran out of memory{detail}.\nUse fewer characteristics "
            "(--characteristics), months (--start) or --jobs, or a machine with more memory."
        )
