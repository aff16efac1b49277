"""Fit a blend's members as a study would, and join their fits."""

from collections.abc import Callable
from pathlib import Path

from cavb.data import LoadedPanel
from cavb.errors import FitError, require
from cavb.execution import Compute
from cavb.live.blend import FittedBlend, FittedMember
from cavb.live.history import History
from cavb.models.factor.forecaster import FactorForecaster
from cavb.panel import Panel
from cavb.settings.study import PipelineSettings, StudySettings
from cavb.study.blends.entries import BlendEntry, blend_entries
from cavb.study.blends.walk import member_failure, replaying, validation_task
from cavb.study.fit_store import FitStore
from cavb.study.outside_rules import Replay
from cavb.study.plan import Plan
from cavb.study.schedule import Split
from cavb.study.stages.combine import Refits
from cavb.study.stages.fit import walk_forward
from cavb.study.walk import walk
from cavb.study.window_fit import Outcome, WindowFit
from cavb.words import among

ONE_AT_A_TIME = (
    "A fit is of one model or blend, with one number of factors.\n"
    "To compare several, use `cavb run`."
)


def the_blend(plan: Plan, panel: Panel) -> BlendEntry:
    """The plan's one blend, if all of its members can be saved."""
    ((name, settings),) = plan.blends.items()
    for member in settings.parsed:
        require(
            among(member.name, [*panel.names, *(model for model, _ in plan.specs)]),
            f"The blend {name} cannot be fitted, as {member.name} is neither one of cavb's models "
            "nor a characteristic.\nCheck its spelling. To use your own model or table of "
            "forecasts, add its values to the panel as a column.",
        )
    entries = blend_entries(plan, (), panel.names)
    require(len(entries) == 1, ONE_AT_A_TIME)
    return entries[0]


def fit_blend(
    entry: BlendEntry,
    loaded: LoadedPanel,
    extended: Panel,
    plan: Plan,
    split: Split,
    compute: Compute,
    scratch: Path,
    on_fit: Callable[[Outcome], None],
) -> tuple[FittedBlend, list[WindowFit], Replay]:
    """The blend, its members' fits, and its forecasts of the validation months.

    `extended` is the panel for the members that read the history.
    """
    panel, validation = loaded.panel, split.windows(loaded.panel)[1]
    fits: list[WindowFit] = []
    members, replays = {}, {}
    for group in plan.by_place():
        store = FitStore(extended if group.reads_history else panel, scratch)
        with walk_forward(group, [split], store, compute, scratch, on_fit) as race:
            fits += (own := race.run([split]))
            found = race.apply(validation_task, own, _history_task)
            for fit in own:
                (forecasts,), history = found.get(fit.key, ([None], None))
                errors = [each for each in (forecasts, history) if isinstance(each, FitError)]
                if errors or forecasts is None:
                    cause = member_failure(fit.key, own, *errors[:1])
                    raise FitError(f"{entry.name} could not be fitted, because {cause}.")
                replays[fit.key] = Replay.of(validation, forecasts)
                members[fit.key] = FittedMember(fit.spec.base, race.combination(fit), history)
    blend = replaying(entry, replays, panel.first_month + validation.months.start)
    replay = Replay.of(validation, walk(validation, blend))
    blend.learn(validation)
    tables = set(loaded.checks["series"])
    return FittedBlend.of(entry, members, blend.record, panel, tables), fits, replay


def _history_task(
    panel: Panel, refits: Refits, pipeline: PipelineSettings, settings: StudySettings
) -> History | None:
    ((_, fits),) = refits
    forecaster = fits.forecaster()
    return (
        History.of(forecaster.history, panel) if isinstance(forecaster, FactorForecaster) else None
    )
