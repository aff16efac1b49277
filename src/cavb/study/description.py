"""A study's manifest: its data, its settings and its schedule, all known before any fit."""

import hashlib
from collections import Counter

from cavb.data import LoadedPanel
from cavb.evaluation.sample import Sample
from cavb.fingerprint import versions
from cavb.panel import SIDE_COLUMNS
from cavb.portfolio.policies import UNTUNED
from cavb.storage.manifest import Manifest
from cavb.study.entrants import Entrants
from cavb.study.plan import Plan
from cavb.study.schedule import Split


def manifest_of(
    loaded: LoadedPanel,
    plan: Plan,
    splits: list[Split],
    sample: Sample,
    entrants: Entrants,
    simulated: bool,
) -> Manifest:
    panel = loaded.panel
    dropped = Counter(pair for split in splits for pair in split.dropped.items())
    return {
        "versions": versions(),
        "settings": plan.as_json(),
        "models": {
            spec.name: {
                "description": spec.model.description,
                "caveat": spec.model.caveat,
                "is_random": spec.model.is_random,
                "is_users": not spec.model.storable,
                "own_predict": callable(
                    getattr(getattr(spec.model, "given", None), "predict", None)
                ),
            }
            for spec in plan.specs.values()
        },
        "default_rule": UNTUNED["chosen"].kind,
        "failed_diagnostics": [],
        "failed_rules": [],
        "own_forecasts": {each.name: each.note for each in entrants.own},
        "blends": {
            each.name: {
                "description": each.description,
                "entries": [source.name for source in each.sources if source.kind != "column"],
                "equal": each.equal.name if each.equal else None,
                "note": entrants.note(each) if each.name in plan.blends else "",
            }
            for each in entrants.blends
        },
        "data": {
            "source": loaded.name,
            "fingerprint": hashlib.sha256(
                panel.digests.tobytes()
                + panel.side_digest(*SIDE_COLUMNS).encode()
                + panel.risk_free.tobytes()
            ).hexdigest(),
            "simulated": simulated,
            "has_caps": sample.has_caps,
            "caps_missing": int((~(sample.caps > 0)).sum()),
            "characteristics": panel.names,
            "stocks": len(panel.ids),
            "stocks_at_end": len(panel.sections[-1].ids),
            "notes": loaded.notes,
            "checks": loaded.checks,
            "dropped": [
                {"characteristic": name, "reason": reason, "windows": count}
                for (name, reason), count in dropped.items()
            ],
        },
        "test_months": str(sample.whole),
        "windows": [
            {
                part: str(window) if len(window) else None
                for part, window in zip(
                    ("train", "validation", "test"), split.windows(panel), strict=True
                )
            }
            for split in splits
        ],
    }
