"""`gbm` and `cavb-alpha` beside script.py, from the same file."""

from common import measure, print_table

from timings.bench import HERE, Bench, header, versus


def beside_the_script(bench: Bench) -> None:
    paths = bench.panel("paper"), bench.fresh("script.parquet")
    found = measure("pandas and LightGBM", HERE / "script.py", *paths)
    script, rows = found._asdict() | found.printed, []
    for model in ("gbm", "cavb-alpha"):
        found, scores = bench.study(model)
        ours = found._asdict() | {"demeaned_r2": scores["predictive_r2_demeaned"][0]}
        rows.append(versus(model, ours, script, "demeaned_r2"))
    print_table("Beside pandas and LightGBM", header("Script", "demeaned R²"), rows)
