"""What every estimator can do."""

from typing import Self, cast

import polars as pl

from cavb.api.estimators.applying import Applied
from cavb.api.estimators.entries import number_of_factors
from cavb.api.estimators.fitting import Fit, fit_here
from cavb.api.estimators.labels import factor_names, factor_table, gamma_table, has_gamma
from cavb.api.estimators.parameters import Parameters
from cavb.api.estimators.summary import Summary
from cavb.api.request import Request
from cavb.data import Source
from cavb.datasets.simulate import Simulation
from cavb.errors import CavbError, require
from cavb.evaluation.results import source_name


class NotFittedError(CavbError, AttributeError, ValueError):
    """An estimator was asked for a result before `fit`."""


class NotApplicableError(CavbError, AttributeError):
    """An estimator was asked for something that its kind of model does not have."""


class Estimator(Parameters):
    """A model that is fitted in this process, and gives its results as Polars frames."""

    _fit: Fit | None = None
    # The estimator as it was written when it was fitted.
    _title = ""

    def fit(self, frame: Source | Simulation, y: None = None) -> Self:
        """Fit the model on all the frame's months, or on those from `start` to `end`.

        Parameters
        ----------
        frame : A pandas or Polars frame, a path or a simulation, with a row for each stock and
            month. The levels of a pandas index count as columns.
        y : Leave it out. The returns are a column of the frame.
        """
        require(
            y is None,
            "The returns are a column of the frame, not a second argument.\nCall "
            'fit(X.assign(ret=y)), and set timing="aligned" if X is lagged already.',
        )
        self._fit = None
        options, factor_file = self._options(), getattr(self, "factor_file", None)
        if factor_file is not None:
            options["factor_file"] = source_name(factor_file)
        if "n_factors" in self._model_defaults:
            options["factors"] = number_of_factors(self.get_params()["n_factors"])
        table = {"refit": True} | self._model_table()
        options |= {"models": self._name, "model": {self._name: table}}
        self._fit = fit_here(Request.of(frame, options, config=None), factor_file)
        self._title = super().__repr__()
        return self

    def predict(self, frame: Source | Simulation, **tables: Source) -> pl.DataFrame:
        """Each stock's expected excess return, up to the month after the last characteristics.

        Parameters
        ----------
        frame : As for `fit`. Its months may be the fit's, later ones or both.
        **tables : `risk_free`, `macro`, `portfolios` or `factor_file`, in place of the fit's.

        Returns
        -------
        A frame of `id`, `month`, `in_sample`, `forecast` and `realized`, where `month` is that of
        the return. A row that is not `in_sample` was forecast from earlier months alone. The
        others are fitted values, which rest on their own month's returns and on later ones.
        """
        applied = Applied.of(self._fitted(), frame, tables)
        return applied.table({"forecast": applied.forecasts(), "realized": applied.realized()})

    def betas(self, frame: Source | Simulation, **tables: Source) -> pl.DataFrame:
        """Each stock's loadings on the factors, in each month that `predict` covers.

        Parameters
        ----------
        frame, **tables : As for `predict`.

        Returns
        -------
        A frame of `id`, `month`, `in_sample`, `beta_1`, `beta_2` and so on.
        """
        fit = self._fitted_factors("betas")
        applied = Applied.of(fit, frame, tables)
        names = factor_names(fit, "beta")
        return applied.table(dict(zip(names, applied.loadings().T, strict=True)))

    @property
    def gamma_(self) -> pl.DataFrame:
        """Γ, which maps the ranked characteristics to the betas: a row for each, by name."""
        fit = self._fitted_factors("gamma_")
        if not has_gamma(fit):
            raise NotApplicableError(
                f"{type(self).__name__} has no gamma_: its betas are not a linear map of the "
                "characteristics.\nUse betas(frame) for each stock's, or fit cavb.IPCA."
            )
        return gamma_table(fit)

    @property
    def factors_(self) -> pl.DataFrame:
        """The factors' returns in the fit's months; blank where too few stocks identify them."""
        return factor_table(self._fitted_factors("factors_"))

    @property
    def total_r2_(self) -> float:
        """In sample, the share of squared returns that β'f explains."""
        return cast(float, self._fitted_factors("total_r2_").total_r2)

    @property
    def predictive_r2_(self) -> float:
        """In sample, the share of squared returns that the forecasts of `predict` explain."""
        return self._fitted().predictive_r2

    def summary(self) -> Summary:
        """The sample, the R², the factors and Γ. It displays itself, as a fitted estimator does."""
        return Summary.of(self._title, self._fitted())

    def __repr__(self) -> str:
        return super().__repr__() if self._fit is None else repr(self.summary())

    def _repr_html_(self) -> str | None:
        return None if self._fit is None else self.summary()._repr_html_()

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def _fitted(self) -> Fit:
        if self._fit is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted.\nCall fit(frame) first."
            )
        return self._fit

    def _fitted_factors(self, wanted: str) -> Fit:
        if (fit := self._fitted()).factors is None:
            raise NotApplicableError(
                f"{type(self).__name__} has no {wanted}: it forecasts returns without factors.\n"
                "Use predict(frame) and predictive_r2_, or fit a factor model such as cavb.IPCA."
            )
        return fit
