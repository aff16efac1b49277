"""Regression trees as arrays, and their outputs for many stocks at once.

The stocks that reach a node are a row of bits, so one operation sends 64 of them down a branch.
That is many times faster than following each stock's path, and gives the same sums.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Float, Float32, Float64, Int, Real, UInt64

# The most at a time: of stocks, of stocks times trees, and of stocks times tests.
_STOCKS, _PATHS, _OUTCOMES = 2**16, 2**18, 2**29


@dataclass(frozen=True, eq=False)
class Forest:
    """A value at or below a node's threshold goes to its first child, and any other to its second.

    A node comes after its parent, and leaf j stands as the child -1 - j. A small tree is padded
    with nodes that nothing reaches.
    """

    columns: Int[np.ndarray, "trees nodes"]
    thresholds: Real[np.ndarray, "trees nodes"]
    children: Int[np.ndarray, "trees nodes 2"]
    leaves: Float64[np.ndarray, "trees nodes+1"]

    @classmethod
    def parse(cls, text: str) -> Self:
        """From LightGBM's text format."""
        names = "split_feature", "threshold", "left_child", "right_child", "leaf_value"
        lines = [[line.split() for line in re.findall(f"\n{name}=(.*)", text)] for name in names]
        nodes = max([1, *map(len, lines[0])])

        def table(rows: list[list[str]], width: int, padding: int) -> np.ndarray:
            padded = [row + [str(padding)] * (width - len(row)) for row in rows]
            return np.array(padded, float).reshape(-1, width)

        columns, thresholds = (table(rows, nodes, 0) for rows in lines[:2])
        children = np.stack([table(rows, nodes, -1) for rows in lines[2:4]], axis=-1)
        leaves = table(lines[4], nodes + 1, 0)
        return cls(columns.astype(int), thresholds, children.astype(int), leaves)

    def __getitem__(self, trees: slice) -> Self:
        arrays = self.columns, self.thresholds, self.children, self.leaves
        return type(self)(*(array[trees] for array in arrays))

    def predict(self, characteristics: Float[np.ndarray, "N P"]) -> Float64[np.ndarray, " N"]:
        """The sum of the trees' outputs."""
        forest = self._for_float32 if characteristics.dtype == np.float32 else self
        total = np.zeros(len(characteristics))
        for trees, stocks, ends in forest._in_parts(characteristics.T):
            for leaves, reached in zip(self.leaves[trees], ends, strict=True):
                total[stocks] += leaves.take(reached)
        return total

    def ends(self, by_column: Real[np.ndarray, "P N"]) -> Int[np.ndarray, "trees N"]:
        """The leaf that each stock reaches in each tree."""
        shape, nodes = (len(self.leaves), by_column.shape[1]), self.columns.shape[1]
        found = np.empty(shape, np.min_scalar_type(nodes))
        for trees, stocks, ends in self._in_parts(by_column):
            found[trees, stocks] = ends
        return found

    def _in_parts(
        self, by_column: Real[np.ndarray, "P N"]
    ) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Some trees and some stocks at a time, with their `ends`."""
        size = min(_STOCKS, _OUTCOMES // (self._tests[1].max(initial=0) + 1))
        for start in range(0, by_column.shape[1], size):
            some = by_column[:, (stocks := slice(start, start + size))]
            above = self._above(some)
            step = _PATHS // some.shape[1]
            for first in range(0, len(self.leaves), step):
                trees = slice(first, first + step)
                yield trees, stocks, self._descend(trees, above, some.shape[1])

    @cached_property
    def _for_float32(self) -> Self:
        return replace(self, thresholds=rounded_down(self.thresholds))

    @cached_property
    def _tests(self) -> tuple[list[tuple[int, np.ndarray]], Int[np.ndarray, "trees nodes"]]:
        """Each column with its distinct thresholds, and each node's place among all of those."""
        values, codes = np.unique(self.thresholds.ravel(), return_inverse=True)
        tests, places = np.unique(self.columns.ravel() * len(values) + codes, return_inverse=True)
        columns, starts = np.unique(tests // max(len(values), 1), return_index=True)
        thresholds = np.split(values[tests % max(len(values), 1), None], starts)[1:]
        by_column = list(zip(columns.tolist(), thresholds, strict=True))
        return by_column, places.reshape(self.columns.shape)

    def _above(self, by_column: Real[np.ndarray, "P N"]) -> UInt64[np.ndarray, "tests words"]:
        """For each distinct test, the stocks that go to the second child."""
        (tests, places), stocks, first = self._tests, by_column.shape[1], 0
        above = np.zeros((places.max(initial=0) + 1, 8 * -(-stocks // 64)), np.uint8)
        for column, thresholds in tests:
            bits = np.packbits(np.ascontiguousarray(by_column[column]) > thresholds, axis=1)
            above[first : first + len(bits), : bits.shape[1]] = bits
            first += len(bits)
        return above.view(np.uint64)

    def _descend(
        self, trees: slice, above: UInt64[np.ndarray, "tests words"], stocks: int
    ) -> Int[np.ndarray, "trees N"]:
        children, tests = self.children[trees], self._tests[1][trees]
        each, nodes = np.arange(len(tests)), tests.shape[1]
        reach = np.zeros((2 * nodes + 1, len(each), above.shape[1]), np.uint64)
        reach[0] = ~reach[0]
        for node in range(nodes):
            second = reach[node] & above[tests[:, node]]
            reach[children[:, node, 0], each] = reach[node] ^ second
            reach[children[:, node, 1], each] = second
        # The leaves' numbers are put together one binary digit at a time, the highest first.
        # Leaf 0 has no digit set, so it does no harm that the padding writes to it.
        ends, leaves = (
            np.zeros((len(each), stocks), np.min_scalar_type(nodes)),
            np.arange(nodes + 1),
        )
        for digit in reversed(range(nodes.bit_length())):
            has_digit = np.bitwise_or.reduce(reach[-1 - leaves[leaves >> digit & 1 == 1]])
            ends += ends
            ends += np.unpackbits(has_digit.view(np.uint8), axis=1, count=stocks)
        return ends


def rounded_down(thresholds: Real[np.ndarray, "*shape"]) -> Float32[np.ndarray, "*shape"]:
    """To float32. They then split numbers of that type just as they did before."""
    near = thresholds.astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)
