"""skfolio's characteristic model, for benchmarks/risk.py. It runs in an environment of its own.

    python benchmarks/risk_peers.py ARRAYS.npz COVARIANCES.npz

It gets our ranks and sectors, equal weights for want of caps, and half-lives in months.
"""

import sys
import warnings

import numpy as np
from skfolio.containers import AssetPanel
from skfolio.descriptor import Passthrough
from skfolio.factor_exposure import FixedWeightedFactor, GlobalFactor, OneHotCategoricalFactors
from skfolio.moments import EWMu, RegimeAdjustedEWCovariance, RegimeAdjustedEWVariance
from skfolio.prior import CharacteristicsFactorModel, EmpiricalPrior


def main() -> None:
    warnings.simplefilter("ignore")
    given = np.load(sys.argv[1])
    ranks, returns, sectors, active = (given[n] for n in ("ranks", "returns", "sectors", "active"))
    months, stocks, width = ranks.shape
    # Its row t holds the return that ends then, and the characteristics that predict the next one.
    returns = np.vstack([np.where(active[:1], 0.0, np.nan), returns[:-1]])
    listed = active | ~np.isnan(returns)
    fields = {"returns": returns, "market_cap": np.where(listed, 1.0, np.nan)}
    fields |= {f"c{p}": np.where(listed, ranks[..., p], np.nan) for p in range(width)}
    panel = AssetPanel(fields, np.arange(months), np.arange(stocks).astype(str), listed)
    factors = [("market", GlobalFactor())]
    factors += [
        (f"c{p}", FixedWeightedFactor(descriptors=[("rank", Passthrough(f"c{p}"))]))
        for p in range(width)
    ]
    if has_sectors := sectors.max() > 0:
        levels = np.arange(sectors.max() + 1).astype(str)
        panel.add_categorical_field("sector", np.where(listed, sectors, -1), levels=levels)
        factors.append(("sector", OneHotCategoricalFactors("sector", family="sector")))
    model = CharacteristicsFactorModel(
        factors=factors,
        constrained_families=[("sector", None)] if has_sectors else None,
        factor_prior_estimator=EmpiricalPrior(
            mu_estimator=EWMu(min_observations=6),
            covariance_estimator=RegimeAdjustedEWCovariance(
                12, regime_half_life=3, min_observations=6
            ),
        ),
        idio_variance_estimator=RegimeAdjustedEWVariance(12, min_observations=3),
        inv_idio_variance_weight_shrinkage=0.5,
    )
    found, first = {}, int(given["first"])
    for t in range(first, months):
        model.partial_fit(characteristics=panel[t if t > first else 0 : t + 1])
        fitted = model.factor_model_
        specific = fitted.idio_covariance
        found[f"exposures {t}"] = fitted.loading_matrix[active[t]]
        found[f"factors {t}"] = fitted.factor_covariance
        found[f"specific {t}"] = (np.diag(specific) if specific.ndim > 1 else specific)[active[t]]
    np.savez(sys.argv[2], **found)


if __name__ == "__main__":
    main()
