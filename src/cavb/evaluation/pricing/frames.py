"""A study's pricing tests, computed from its monthly returns when they are asked for."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cavb.data.companions.factors import MARKET_OR_RATE, RATE
from cavb.evaluation.observed import is_excess, rate_in_doubt
from cavb.evaluation.pricing.rows import (
    ALPHA_COLUMNS,
    alpha_rows,
    pricing_row,
    sharpe_row,
    spanning_rows,
)
from cavb.evaluation.pricing.series import MonthlyReturns
from cavb.evaluation.results import Results
from cavb.evaluation.significance import SIZE
from cavb.storage.tables import CONSTANT, NO_K, Key, floats, from_rows, schema

FACTOR_FILE: Key = "(factor file)", NO_K
MANAGED, TEST_ASSETS = "managed", "test_assets"
HOLDS_RATE = (
    "the panel's returns may still hold the risk-free rate, so run the study with --risk-free or "
    "--excess-returns"
)

_ALPHAS = {"months": pl.Int64, **floats(*ALPHA_COLUMNS)}
_JOINT = floats("p_value", "grs") | {"restrictions": pl.Int64, "grs_p_value": pl.Float64}
_JOINT |= {"grs_method": pl.String, "grs_f_p_value": pl.Float64}
_PRICING = (
    schema(assets=pl.String, **dict.fromkeys(["months", "tested", "left_out"], pl.Int64))
    | floats("mean_absolute_return", "mean_absolute_alpha", "share_significant", "mean_r2")
    | _JOINT
    | floats("hj_distance", "hj_p_value")
    | {"hj_method": pl.String, "hj_f_p_value": pl.Float64}
    | floats("squared_sharpe", "squared_sharpe_unbiased")
    | {"reason": pl.String}
)
_PAIR = schema(rival=pl.String, rival_k=pl.Int64)
_SPANNING = (
    _PAIR
    | {"months": pl.Int64}
    | floats("squared_sharpe", "squared_sharpe_rival", "squared_sharpe_both")
    | _JOINT
    | {"reason": pl.String}
)


class PricingTests(Results):
    """Every factor model is tested, and so is any factor file, as the model "(factor file)"."""

    @cached_property
    def asset_alphas(self) -> pl.DataFrame:
        """Each asset's annual alpha on each model's factors, its standard error, and its betas."""
        tables = [
            _labelled(alpha_rows(assets, self._factor_sets[key]), key, assets=name)
            for key, name, assets in self._cases()
            if assets is not None
        ]
        return _stacked(tables, schema(assets=pl.String, asset=pl.String, **_ALPHAS))

    @cached_property
    def pricing_tests(self) -> pl.DataFrame:
        """For each model and set of assets: the mean size of the alphas, the joint tests that
        they are zero, and the Hansen-Jagannathan distance. `reason` explains any blank test."""
        sizes = self.asset_alphas.group_by("model", "k", "assets").agg(
            mean_absolute_return=pl.col("mean").abs().mean(),
            mean_absolute_alpha=pl.col("alpha").abs().mean(),
            share_significant=(pl.col("p_value") <= SIZE).mean(),
            mean_r2=pl.mean("r2"),
        )
        known = {(row["model"], row["k"], row["assets"]): row for row in sizes.rows(named=True)}
        rows = []
        for key, name, assets in self._cases():
            factors = self._factor_sets[key]
            row = {"model": key[0], "k": key[1], "assets": name} | known.get((*key, name), {})
            tests = {"reason": HOLDS_RATE} if assets is None else pricing_row(assets, factors)
            rows.append(row | tests | sharpe_row(factors))
        return from_rows(rows, _PRICING)

    @cached_property
    def spanning(self) -> pl.DataFrame:
        """For each pair, the joint test that the rival's factors have no alpha on the model's.

        A small `p_value` says that the model does not span the rival.
        """
        return self._spanning(lambda *_: True)

    @cached_property
    def spanning_alphas(self) -> pl.DataFrame:
        """The annual alpha of each of a rival's factors on the model's, and its standard error."""
        return self._spanning_alphas(lambda *_: True)

    @cached_property
    def _spanning_at_one_k(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Both tables for only the pairs that a report shows, which are far fewer."""

        def together(key: Key, rival: Key) -> bool:
            return key[1] == rival[1] or NO_K in (key[1], rival[1])

        return self._spanning(together), self._spanning_alphas(together)

    def _spanning(self, wanted: Callable[[Key, Key], bool]) -> pl.DataFrame:
        rows: list[dict[str, Any]] = []
        for key, factors in self._factor_sets.items():
            valid, withheld = self._rivals(key, wanted)
            own = [*spanning_rows(factors, valid)]
            own += [{"rival": name, "rival_k": k, "reason": HOLDS_RATE} for name, k in withheld]
            rows += [{"model": key[0], "k": key[1]} | row for row in own]
        return from_rows(rows, _SPANNING)

    def _spanning_alphas(self, wanted: Callable[[Key, Key], bool]) -> pl.DataFrame:
        tables = []
        for key, factors in self._factor_sets.items():
            if rivals := self._rivals(key, wanted)[0]:
                names, ks = zip(*(r for r, own in rivals.items() for _ in own.names), strict=True)
                found = alpha_rows(MonthlyReturns.joined([*rivals.values()]), factors)
                found = found.with_columns(rival=pl.Series(names), rival_k=pl.Series(ks))
                tables.append(_labelled(found.rename({"asset": "factor"}), key))
        return _stacked(tables, _PAIR | {"factor": pl.String} | _ALPHAS)

    def _rivals(
        self, key: Key, wanted: Callable[[Key, Key], bool]
    ) -> tuple[dict[Key, MonthlyReturns], list[Key]]:
        """Those that can be regressed on this entry's factors, and those that cannot."""
        rivals = [rival for rival in self._factor_sets if rival != key and wanted(key, rival)]
        withheld = [r for r in rivals if FACTOR_FILE in (key, r) and self._file_rate_in_doubt]
        return {r: self._factor_sets[r] for r in rivals if r not in withheld}, withheld

    def _cases(self) -> Iterator[tuple[Key, str, MonthlyReturns | None]]:
        """Each model and set of assets. None if only one side is known to be excess returns."""
        managed, own = self._assets(self.managed_portfolios), self._assets(self.test_assets)
        # The constant's portfolio costs a dollar, and the other managed portfolios nothing.
        hedged = managed.only(np.array([name != CONSTANT for name in managed.names], bool))
        rate_taken = self.manifest.get("test_assets", {}).get("rate")
        rated = rate_taken or any(re.match(MARKET_OR_RATE, name) for name in own.names)
        unlike = self._file_rate_in_doubt or (rated and not is_excess(self.manifest))
        for key in self._factor_sets if managed.names else ():
            in_doubt = key == FACTOR_FILE and self._file_rate_in_doubt
            yield key, MANAGED, hedged if in_doubt and hedged.names else managed
        for key in self._factor_sets if own.names else ():
            yield key, TEST_ASSETS, None if unlike and key != FACTOR_FILE else own

    @cached_property
    def _file_rate_in_doubt(self) -> bool:
        return bool(rate_in_doubt(self.manifest, self.observed_factors))

    @cached_property
    def _factor_sets(self) -> dict[Key, MonthlyReturns]:
        tables: dict[Any, pl.DataFrame] = self.factor_portfolios.partition_by(
            "model", "k", as_dict=True
        )
        if len(observed := self.observed_factors.filter(pl.col("factor") != RATE)):
            tables[FACTOR_FILE] = observed
        return {key: MonthlyReturns.of(t, "factor", self._test_months) for key, t in tables.items()}

    def _assets(self, table: pl.DataFrame) -> MonthlyReturns:
        return MonthlyReturns.of(table, "asset", self._test_months)

    @cached_property
    def _test_months(self) -> pl.Series:
        return self.losses["month"].unique().sort()


def _labelled(table: pl.DataFrame, key: Key, **labels: str) -> pl.DataFrame:
    words = {name: pl.lit(value) for name, value in labels.items()}
    return table.with_columns(model=pl.lit(key[0]), k=pl.lit(key[1], pl.Int64), **words)


def _stacked(tables: list[pl.DataFrame], columns: dict[str, Any]) -> pl.DataFrame:
    """These `columns` come first, and then the betas on every factor that some model has."""
    return pl.concat([pl.DataFrame(schema=columns), *tables], how="diagonal")
