"""A small quadratic programme with bounds, which gives each Newton step."""

import numpy as np
from jaxtyping import Float
from scipy.linalg.lapack import dposv

Vector = Float[np.ndarray, " P"]
MOST_RELEASES = 5


def bounded_step(
    curvature: Float[np.ndarray, "P P"], slope: Vector, lowest: Vector, highest: Vector
) -> Vector:
    """The x within bounds that maximises slope'x − x'·curvature·x/2, or a good way towards it.

    An active-set method from x = 0: an entry is fixed when it meets a bound, and released when
    the slope leads it back inside.
    """

    def gain(step: Vector) -> float:
        return step @ (slope - curvature @ step / 2)

    step, rest, releases = np.zeros(len(slope)), slope, 0
    free = np.where(slope > 0, highest > 0, lowest < 0) | ((lowest < 0) & (highest > 0))
    while True:
        move = np.zeros(len(slope))
        if free.any():
            move[free] = _solved(curvature[free][:, free], rest[free])
        clipped = (step + move).clip(lowest, highest)
        blocked = np.flatnonzero(clipped != step + move)
        if len(blocked):
            room = (clipped - step)[blocked] / move[blocked]
            shortened = (step + room.min() * move).clip(lowest, highest)
            if not gain(clipped) > gain(shortened):
                blocked = blocked[room == room.min()]
                shortened[blocked] = clipped[blocked]
                clipped = shortened
            free[blocked] = False
        step, rest = clipped, slope - curvature @ clipped
        if not len(blocked):
            inward = ~free & np.where(rest > 0, step < highest, step > lowest)
            if releases == MOST_RELEASES or not inward.any():
                return step
            free, releases = free | inward, releases + 1


def _solved(matrix: Float[np.ndarray, "P P"], right: Vector) -> Vector:
    _, solution, failed = dposv(matrix, right)
    if failed:  # Redundant limits can leave it singular to within rounding.
        return np.linalg.solve(matrix + np.diag(1e-10 * matrix.diagonal()), right)
    return solution
