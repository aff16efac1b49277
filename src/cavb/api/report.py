"""Rebuild a study's report from its folder."""

import os
from pathlib import Path

from cavb.api.study import Study, load
from cavb.study.folder import REPORT


def report(folder: str | os.PathLike[str]) -> Study:
    study = load(folder)
    study.save_report(Path(folder).expanduser() / REPORT)
    return study
