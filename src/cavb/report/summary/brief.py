"""The findings that fit on one screen. The page has the rest."""

from cavb.evaluation.analysis import RUIN, Analysis
from cavb.report.cost_words import costs_charged, own_costs_note, rebalancing
from cavb.report.summary.answers import answers
from cavb.report.summary.benchmarks import named_portfolios, top_decile
from cavb.report.summary.exclusions import ruined_portfolios, set_aside
from cavb.report.summary.fairness import differences
from cavb.report.summary.verdict import untested, with_k_explained
from cavb.report.summary.warnings import warnings
from cavb.report.words import weighting
from cavb.words import counted


def scope(study: Analysis) -> str:
    """What the findings are of."""
    manifest, settings = study.manifest, study.manifest["settings"]
    return (
        f"{'SIMULATED data, tested' if manifest['data']['simulated'] else 'Tested'} on "
        f"{manifest['test_months']}, after costs of {costs_charged(study)}. Deciles are "
        f"{weighting(settings)}{rebalancing(settings)}. {own_costs_note(study)}"
    )


def brief_findings(study: Analysis) -> dict[str, str]:
    """The three answers, and the outcome of the long-only and the named portfolios."""
    findings = {"Set aside": set_aside(study)}
    findings |= {asked: answer.brief for asked, answer in answers(study).items()}
    # A user who named portfolios came for those, and not for the top decile.
    if named := named_portfolios(study, briefly=True):
        findings["Named portfolios"] = named
    else:
        findings["Long-only"] = top_decile(study, briefly=True)
    return with_k_explained(findings | {"Significance": untested(study)})


def brief_warnings(study: Analysis) -> list[str]:
    """Every warning. Of a traceback, only the exception at its end is kept."""
    lines = list(map(_without_frames, warnings(study)))
    if ruined := len(ruined_portfolios(study)):
        lines.append(
            f"Not ranked: {counted(ruined, 'portfolio')} that fell {RUIN:.0%} or more from a peak."
        )
    if unlike := differences(study):
        lines.append(f"Not like for like: the models differ in {', '.join(unlike)}.")
    return lines


def _without_frames(warning: str) -> str:
    sentence, *traceback = warning.split("\n")
    frames = [index for index, line in enumerate(traceback) if line.startswith(" ")]
    return " ".join([sentence, *traceback[max(frames, default=-1) + 1 :]])
