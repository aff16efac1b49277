"""cavb's time and memory beside its peers and its last release, and by size. Linux only.

Every measurement is a process of its own, with an empty compilation cache and nothing beside it.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from timings import features, growth, peers, release, trees
from timings.bench import SIZES, Bench


def models(bench: Bench) -> None:
    print(bench.piece("models", bench.panel("paper")).output)


PARTS: dict[str, Callable[[Bench], None]] = {
    "peers": peers.studies,
    "paper": peers.all_fits,
    "gan": peers.gan,
    "trees": trees.beside_the_script,
    "release": release.beside_the_release,
    "growth": growth.tenfold,
    "features": features.each_feature,
    "models": models,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS), dest="parts")
    parser.add_argument("--sizes", choices=SIZES, nargs="+", default=["small", "paper"])
    parser.add_argument("--python", default="python3.12", help="For the peer's environment.")
    parser.add_argument("--release", default="4312650", help="The commit to compare with.")
    parser.add_argument("--folder", type=Path, default=Path("cavb-benchmarks"))
    bench = Bench(parser.parse_args())
    for name in bench.asked.parts:
        PARTS[name](bench)


if __name__ == "__main__":
    main()
