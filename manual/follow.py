"""Follow a page of the manual from top to bottom, as its reader would."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"(<!-- not run -->\s*)?^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def follow(page: str, folder: Path) -> list[tuple[str, str]]:
    """Run a page's commands and Python in a folder. Its latest TOML block is the file study.toml.

    Returns
    -------
    Each block of text, with what was printed by the last block that ran before it.
    """
    quoted, printed = [], ""
    for skipped, language, code in BLOCK.findall((DOCS / page).read_text(encoding="utf-8")):
        if skipped:
            continue
        if language == "toml":
            (folder / "study.toml").write_text(code, encoding="utf-8")
        elif language == "python":
            printed = _run([sys.executable, "-c", code], folder)
        elif language == "console":
            lines = code.replace("\\\n", " ").splitlines()
            printed = "".join(_run(_command(line), folder) for line in lines)
        elif language == "text":
            quoted.append((code, printed))
    return quoted


def _command(line: str) -> list[str]:
    words = shlex.split(line, comments=True)
    return [sys.executable, "-m", *words] if words[0] == "cavb" else words


def _run(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
