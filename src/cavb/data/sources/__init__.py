"""Vendors' files to a plain panel. Each source makes a `Draft`, and `finish` does the rest."""

from cavb.data.sources.catalogue import SOURCES, prepare_panel
from cavb.data.sources.draft import Inputs
from cavb.data.sources.prepared import Prepared, refuse_target

__all__ = ["SOURCES", "Inputs", "Prepared", "prepare_panel", "refuse_target"]
