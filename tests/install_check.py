"""Run the README's commands and Python, as `make test-install` does.

Run it with the Python of a plain install. Only that install's own programs are on the PATH, as in
a slim container, and its home folder is empty.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
BIN = Path(sys.executable).parent
# Beyond the README: pandas, and a format that has a library of its own.
OTHER_PAGES = """
import cavb, pandas

assert isinstance(cavb.load("study").metrics.to_pandas(), pandas.DataFrame)
pandas.read_parquet("panel.parquet").astype({"date": "datetime64[ns]"}).to_stata("panel.dta")
print(cavb.check("panel.dta"))
"""
MOST_SECONDS = 1_200
COMPLAINT = re.compile(r"Traceback|Warning: |^[EW]\d{4} ", re.MULTILINE)  # The last is XLA's log.


def main() -> None:
    lines = re.findall(r"^cavb .*$", README, re.MULTILINE)
    programs = re.findall(r"^```python\n(.*?)^```$", README, re.MULTILINE | re.DOTALL)
    assert lines and programs, "The README has no examples."
    commands = [shlex.split(line, comments=True) for line in (*lines, "cavb demo")]
    commands += [["python", "-c", program] for program in (*programs, OTHER_PAGES)]
    with TemporaryDirectory() as folder:
        bare = {"PATH": str(BIN), "HOME": folder, "PYTHONUTF8": "1"}
        for command in commands:
            print("$", *command, flush=True)
            result = subprocess.run(
                command, cwd=folder, env=bare, stderr=subprocess.PIPE, timeout=MOST_SECONDS
            )
            errors = result.stderr.decode()
            if result.returncode or COMPLAINT.search(errors):
                sys.exit(f"{errors}\nThis command failed, or a library complained.")
    print("The README runs.")


if __name__ == "__main__":
    main()
