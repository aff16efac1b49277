"""Build the manual's site in build/manual. A broken link or anchor fails the build.

The pages are those of docs/, three files of the repository's root, and two references that are
made from the code.
"""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from references import api_reference, command_reference

ROOT = Path(__file__).parents[1]
SITE = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]
FROM_THE_ROOT = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}
# In docs/, each of these has only its opening.
GENERATED = {"commands.md": command_reference, "reference.md": api_reference}
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#]+")


def pages() -> dict[str, str]:
    """The text of each of the site's pages, by its file's name."""
    files = {path.name: path for path in sorted((ROOT / "docs").glob("*.md"))}
    files |= {page: ROOT / name for name, page in FROM_THE_ROOT.items()}
    found = {name: LINK.sub(_in_the_site, path.read_text("utf-8")) for name, path in files.items()}
    return found | {name: f"{found[name]}\n{body()}\n" for name, body in GENERATED.items()}


def _in_the_site(link: re.Match[str]) -> str:
    """A link's target, which is written for a reader of the repository."""
    target = link[0].removeprefix("docs/").removeprefix("../")
    return FROM_THE_ROOT.get(target, target)


def main() -> None:
    gathered = ROOT / SITE["docs_dir"]
    shutil.rmtree(gathered, ignore_errors=True)
    shutil.copytree(ROOT / "docs", gathered)
    for name, text in pages().items():
        (gathered / name).write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    if status := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(status)
    print(f"Open {SITE['site_dir']}/index.html")


if __name__ == "__main__":
    main()
