"""Month numbers, as in `cavb.months`, to NumPy's dates."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def month_end(months: ArrayLike) -> NDArray[np.datetime64]:
    """The last day of each month."""
    following = (np.asarray(months, np.int64) + 1 - 12 * 1970).astype("datetime64[M]")
    return following.astype("datetime64[D]") - np.timedelta64(1, "D")
