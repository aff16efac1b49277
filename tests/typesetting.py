"""Compiling what cavb exports, as a paper would."""

import os
import re
import shutil
import subprocess

import pytest

_FAULTS = re.compile(
    r"(?m)^(?:!.*\n.*|Overfull.*|Missing character.*|.*(?:undefined|multiply|too large).*)"
)


def require_program(*names):
    """Skips the test if none of them is installed, except in CI."""
    if not any(map(shutil.which, names)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on the PATH")


def compiled(path, runs=2):
    """Each label with its number. An error, a bad reference or an overfull box fails the test."""
    require_program("pdflatex")
    for left in reversed(range(runs)):
        command = ["pdflatex", "-halt-on-error", *["-draftmode"] * bool(left), path.name]
        result = subprocess.run(command, cwd=path.parent, capture_output=True, input=b"")
    log = path.with_suffix(".log").read_text(errors="replace")
    faults = _FAULTS.findall(log)
    assert not faults and result.returncode == 0, "\n".join(faults)
    labels = re.findall(r"\\newlabel\{(.*?)\}\{\{(\d+)\}", path.with_suffix(".aux").read_text())
    assert len(dict(labels)) == len(labels)
    return {label: int(number) for label, number in labels}


def typeset(folder, body, points=10, packages="booktabs,longtable"):
    """The same for this text, in a plain article whose file is then deleted."""
    preamble = rf"\documentclass[{points}pt]{{article}}\usepackage{{{packages}}}"
    path = folder / "article.tex"
    path.write_text(f"{preamble}\\begin{{document}}\n{body}\n\\end{{document}}", encoding="utf-8")
    try:
        return compiled(path, runs=1)
    finally:
        path.unlink()
