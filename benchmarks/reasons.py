"""What `predict`'s reasons cost for cavb-alpha on a wide panel, in processor time."""

import argparse
import time
from pathlib import Path

import cavb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Where the panel and the model are kept.")
    parser.add_argument("--stocks", type=int, default=4600)
    parser.add_argument("--characteristics", type=int, default=82)
    asked = parser.parse_args()
    panel, model = asked.folder / "panel.parquet", asked.folder / "model"
    if not model.exists():
        size = {"stocks": asked.stocks, "characteristics": asked.characteristics}
        cavb.simulate(panel, design="mispricing", months=72, **size)
        # The months are enough for the most trees. The networks' steps do not change their size.
        cavb.fit(panel, model, val_months=6, refit=False, options={"max_steps": 100}, jobs=1)
    seconds = {}
    for reasons in (False, False, True):  # The first call compiles.
        began = time.process_time()
        cavb.predict(model, panel, reasons=reasons)
        seconds[reasons] = time.process_time() - began
    print(f"Without reasons: {seconds[False]:.1f} s. With them: {seconds[True]:.1f} s.")


if __name__ == "__main__":
    main()
