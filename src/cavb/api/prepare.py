"""Build a plain panel from the files that vendors publish."""

import os
from dataclasses import replace
from typing import Any

from cavb.data import Source
from cavb.datasets.vendors import SOURCES, Inputs, Prepared, prepare_panel, refuse_target
from cavb.datasets.vendors.settings import PAPER
from cavb.errors import require
from cavb.files import input_paths
from cavb.settings.options import apply_options, reject_unknown


def prepare(
    source: str,
    *files: Source,
    out: str | os.PathLike[str] | None = None,
    crsp: Source | None = None,
    risk_free: Source | None = None,
    signal_doc: Source | None = None,
    paper: bool = False,
    **options: Any,
) -> Prepared:
    """Turn vendors' files into a panel that `run` takes with no further options.

    Parameters
    ----------
    source : The kind of files: "osap", "gkx", "jkp", "data-ml" or "daily".
    *files : The source's files, folders or zips. Here and below, any file may be a frame instead.
    out : Where to save the panel, as Parquet or CSV. The result's `panel` has it as a frame.
    crsp : CRSP's monthly stock file, for "osap" and "gkx".
    risk_free : Kenneth French's factor file, or any monthly table with a column `rf`.
    signal_doc : SignalDoc.csv, which tells which of the signals of "osap" are continuous.
    paper : Use the dates, screens and signals of the paper's experiment. `options` go on top.
    **options : The other options of `cavb prepare`, with underscores.
    """
    source = source.lower().replace("_", "-")
    reject_unknown([source], SOURCES, "source")
    if paper:
        require(source == "osap", "The paper's recipe is for the source osap.\nLeave out --paper.")
        require(risk_free is not None, "The paper uses excess returns.\nGive --risk-free too.")
        options = PAPER | options
    selection = apply_options(SOURCES[source].defaults, options, f"the source {source}")
    inputs = input_paths(*files, crsp, risk_free, signal_doc)
    if out is not None:
        refuse_target(out, inputs)
    prepared = prepare_panel(source, Inputs(files, crsp, risk_free, signal_doc), selection)
    prepared = replace(prepared, inputs=inputs)
    if out is not None:
        prepared.save(out)
    return prepared
