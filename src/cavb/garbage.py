"""Python's garbage collector, in the processes that are cavb's own."""

import atexit
import gc


def collect_seldom() -> None:
    """Imports and tracing make many objects that all stay, and looking them over is a waste."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # Or Python would look them all over again as it exits.
