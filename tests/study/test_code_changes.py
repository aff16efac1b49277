"""A stored fit goes stale with its own model's code, and with nothing else."""

import shutil
from pathlib import Path

import pytest
from support import WINDOW, small_simulation

import cavb
from cavb import fingerprint
from cavb.models import MODELS, default_model


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Changes a copy of the source, from which the keys of fits are then made."""
    root = shutil.copytree(Path(cavb.__file__).parent, tmp_path / "cavb")
    monkeypatch.setattr(fingerprint, "_ROOT", root)

    def forget():
        fingerprint.code_digest.cache_clear()
        fingerprint._parsed.cache_clear()

    def change(file, old, new):
        source = (root / file).read_text(encoding="utf-8")
        assert old in source
        (root / file).write_text(source.replace(old, new), encoding="utf-8")
        forget()

    yield change
    forget()


def digests():
    return {name: fingerprint.code_digest(type(default_model(name)).__module__) for name in MODELS}


@pytest.mark.slow
def test_an_edit_refits_that_model_alone_and_a_comment_refits_nothing(edit, tmp_path):
    def refitted():
        options = {"models": "ipca,ols", "factors": 2, "quiet": True} | WINDOW
        study = cavb.run(small_simulation(), tmp_path / "study", **options)
        return set(study.fits.filter(reused=False)["model"])

    assert refitted() == {"ipca", "ols"}
    edit("models/factor/ipca.py", "import time\n", "\n\n# A comment.\nimport time\n")
    edit("models/factor/ipca.py", '"""Rotate to', '"""Turn to')
    edit("panel/panel.py", '"""The panel:', '"""A panel:')
    edit("study/walk.py", "import numpy as np\n", "import numpy as np\nLIMIT = 1\n")
    assert refitted() == set()
    edit("models/factor/ipca.py", "< 0, -1, 1)", "<= 0, -1, 1)")
    assert refitted() == {"ipca"}


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("factor/cae.py", {"cae", "ca0", "ca1", "ca2", "ca3"}),
        ("factor/gan.py", {"gan"}),
        ("factor/plus.py", {"cavb-plus", "cavb-alpha"}),
        ("factor/discount/networks.py", {"gan", "agdl"}),
        ("forecast/gbm.py", {"gbm", "cavb-alpha"}),
        ("registry.py", set()),
        ("base.py", set(MODELS)),
    ],
)
def test_an_edit_reaches_the_models_that_import_the_file(edit, file, stale):
    before = digests()
    edit(f"models/{file}", "\nfrom cavb.", "\nLIMIT = 1\nfrom cavb.")
    assert {name for name, digest in digests().items() if digest != before[name]} == stale
