"""The files that a call reads, which none of its outputs may replace."""

from pathlib import Path

from cavb.api.request import Request
from cavb.data import DataSettings
from cavb.files import input_paths
from cavb.settings.data import SERIES


def data_inputs(data: DataSettings, *sources: object) -> tuple[Path, ...]:
    """The paths among the `sources`, and those that the settings name."""
    return input_paths(*sources, *(getattr(data, name) for name in SERIES))


def request_inputs(request: Request, config: str | Path | None) -> tuple[Path, ...]:
    """Whether they were named as options or in the TOML file."""
    study = request.plan.study
    named = request.source, config, study.factor_file, study.test_assets, *study.forecasts
    return data_inputs(request.plan.data, *named)
