"""What ten times the stocks, the characteristics or the windows cost."""

from common import print_table

from timings.bench import Bench

# Stocks, characteristics, and the test months in each window, of 40 in all.
CASES = {
    "300 stocks, 100 characteristics, 4 windows": (300, 100, 10),
    "Ten times the stocks": (3000, 100, 10),
    "Ten times the characteristics": (300, 1000, 10),
    "Ten times the windows": (300, 100, 1),
}


def tenfold(bench: Bench) -> None:
    rows = [[case] for case in CASES]
    for model in (models := ("ipca", "cavb", "gbm")):
        found = []
        for case, (stocks, columns, step) in CASES.items():
            run = "run", bench.simulated(stocks, 220, columns), "--out", bench.fresh("study")
            window = "--train-months", 120, "--val-months", 60, "--test-months", step
            found.append(bench.command(f"{model}: {case}", *run, "--models", model, *window))
        for row, each in zip(rows, found, strict=True):
            row.append(
                "{} s, {} GB".format(*each.cells) + f" ({each.seconds / found[0].seconds:.1f}×)"
            )
    print_table("`cavb run` on 220 months", ["Panel", *models], rows)
