import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests that fit in this process get the same single thread as a study's workers.
os.environ["PJRT_NPROC"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "float32"
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(2**30)

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Spare the garbage collector from walking every imported library again and again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Tests and workers share a cache that starts empty, and leave the user's own alone."""
    import jax  # Only now, with the settings above in place.

    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(root / "cavb-compiled")
    jax.config.update("jax_compilation_cache_dir", str(root / "cavb-compiled"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data, which is not part of the project."""
    folder = os.environ.get("CAVB_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set CAVB_DATA to the folder of real data")
    return Path(folder)
