"""Vendors' files to a plain panel. Each source makes a `Draft`, and `finish` does the rest."""

from cavb.datasets.vendors.catalogue import SOURCES, prepare_panel
from cavb.datasets.vendors.draft import Inputs
from cavb.datasets.vendors.prepared import Prepared, refuse_target

__all__ = ["SOURCES", "Inputs", "Prepared", "prepare_panel", "refuse_target"]
