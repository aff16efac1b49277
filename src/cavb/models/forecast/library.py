"""LightGBM, which is loaded only when trees are to be grown."""

from typing import Any

from cavb.errors import CavbError

# One thread and one way of summing, so that a seed always gives the same trees.
REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}


def load_lightgbm() -> Any:
    """The lightgbm module, which needs a system library that pip does not install."""
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        cause = str(error).partition("\n")[0]
        remedy = (
            "Install it with `pip install lightgbm`."
            if isinstance(error, ImportError)
            else "Install OpenMP: `apt-get install libgomp1` on Debian or Ubuntu, "
            "`dnf install libgomp` on Fedora, or `brew install libomp` on macOS."
        )
        raise CavbError(f"The trees need LightGBM, which cannot load: {cause}\n{remedy}") from None
    return lightgbm
