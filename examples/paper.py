"""From a monthly panel to a paper's tables and figures. See docs/paper.md."""

import argparse
import shutil
from pathlib import Path

import cavb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("panel", nargs="?", help="a CSV or Parquet file; by default, a simulation")
parser.add_argument("--out", type=Path, default=Path("paper"), help="the paper's folder")
parser.add_argument("--models", default="ipca,cavb,pca,ridge", help="the models to race")
given = parser.parse_args()
panel, out = given.panel or cavb.simulate(stocks=300, months=216, characteristics=8), given.out


def export(results, section, tables, figures=None):
    """Into the section's own folder, with labels such as tab:race:r2."""
    results.save_tables(out / section, tables, label=section)
    if figures:
        results.save_figures(out / section, figures, label=section)


# The data and the sorts, with no model.
description = cavb.describe(panel)
export(description, "data", "summary,correlations")
export(description, "sorts", "deciles_equal,long_short_equal,fama_macbeth", "spreads")

# The race. Its fits are kept in the study's folder, so a second run refits nothing.
race = {"models": given.models, "factors": "1,3", "val_months": 24, "test_months": 60}
study = cavb.run(panel, out / "study", train_months=72, **race)
export(study, "race", "r2,sharpe,rivals", "long_short_returns")
export(study, "pricing", "pricing_tests,spanning")

# Subsamples, from the same forecasts.
export(study, "subsamples", "models_by_period")
late = study.between(study.months[len(study.months) // 2], None)
export(late, "late", "r2")

# Robustness: other costs, and a shorter window on the same test months.
start = f"{study.months[0]:%Y-%m}"
shorter = cavb.run(panel, out / "shorter", train_months=36, test_start=start, **race)
variants = {"Baseline": study, "No costs": study.rescore(cost_bps=0), "Short window": shorter}
export(cavb.compare(variants), "robustness", "comparison")

if not (out / "main.tex").exists():  # It is yours to write in.
    shutil.copy(Path(__file__).with_name("main.tex"), out)
print(f"Now run this twice in {out}: pdflatex main")
