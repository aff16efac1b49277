"""What `predict` is to trade: a named portfolio or a rule, with its costs and its limits."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from cavb.errors import SettingsError, require
from cavb.live.model import LiveModel, Record
from cavb.portfolio.policies import Rule
from cavb.settings.options import apply_options, reject_unknown
from cavb.settings.portfolio import PortfolioSettings
from cavb.settings.portfolio_tables import named_portfolios
from cavb.settings.study import StudySettings
from cavb.words import listed

# The settings that a model keeps for its trades, and that a forecast may change with no refit.
TRADING = ("cost_bps", "aum", "impact_coefficient", "borrow_fee", "rebalance_months")
# Those of them that a named portfolio may have for itself.
_OWN = {"aum", "borrow_fee", "rebalance_months"}
RESTRICTED = ("no_short", "no_trade")
_DEFINE = "Put a table [portfolio.NAME] in a TOML file, and give that with --config."


@dataclass(frozen=True, eq=False)
class Mandate:
    """A `rule`, or else the portfolio that is called `name` in the `settings`.

    Attributes
    ----------
    is_asked : Whether the user named it. Otherwise it is the model's default.
    is_saved : Whether it is a portfolio whose limits are those that the model was saved with.
    """

    name: str
    rule: Rule | None
    settings: StudySettings
    is_asked: bool
    is_saved: bool = False

    @classmethod
    def of(
        cls,
        model: LiveModel,
        rule: str | None,
        portfolio: str | Mapping[str, Any] | None,
        stored: Mapping[str, Any],
        options: Mapping[str, Any],
    ) -> Self:
        """The `options` win over the `stored` settings of a TOML file, and those over the model's.

        A table in the file replaces the saved one, so that a limit that was deleted is gone. A
        table in `portfolio` changes only the settings that it has.
        """
        record = model.record
        settings = _trading_settings(record, stored, options)
        in_file = named_portfolios(stored.get("portfolio", {}))
        known, name = record.portfolio | in_file, portfolio
        if portfolio is not None and not isinstance(portfolio, str):
            known = named_portfolios({key: asdict(each) for key, each in known.items()}, portfolio)
            require(len(portfolio) == 1, "predict trades one portfolio.\nGive one table.")
            name = str(*portfolio)
        require(not (rule and name), "Both a rule and a portfolio were named.\nKeep one of them.")
        if not (rule or name) and in_file:
            require(
                len(in_file) == 1,
                f"The config file has several portfolios: {listed([*in_file])}.\n"
                "Choose one with --portfolio, or a rule with --rule.",
            )
            (name,) = in_file
        if not isinstance(name, str) or name.replace("-", "_") in record.rules:
            asked = rule or name
            key = str(asked).replace("-", "_") if asked else record.default_rule
            reject_unknown([key], record.rules, "portfolio rule")
            return cls(record.rules[key].kind, record.rules[key], settings, bool(asked))
        _require_known(model, name, known)
        own = replace(known[name], **{k: getattr(settings, k) for k in options.keys() & _OWN})
        is_saved = name in record.portfolio and _same_limits(own, record.portfolio[name])
        return cls(name, None, replace(settings, portfolio={name: own}), True, is_saved)

    @property
    def portfolio(self) -> PortfolioSettings | None:
        return self.settings.portfolio.get(self.name)

    @property
    def aum(self) -> float | None:
        return (self.portfolio and self.portfolio.aum) or self.settings.aum

    @property
    def rebalance_months(self) -> int:
        own = self.portfolio and self.portfolio.rebalance_months
        return own or self.settings.rebalance_months

    def changed(self, **changes: Any) -> Self:
        """With other settings for its named portfolio."""
        tables = {name: replace(own, **changes) for name, own in self.settings.portfolio.items()}
        return replace(self, settings=replace(self.settings, portfolio=tables))

    def at(self, aum: float | None) -> Self:
        return replace(self, settings=replace(self.changed(aum=aum).settings, aum=aum))

    def restricted(self, lists: Mapping[str, list[str]]) -> Self:
        """With these ids added to its own `RESTRICTED` lists."""
        for kind in lists if self.rule else ():
            raise SettingsError(
                f"--{kind.replace('_', '-')} is a limit of a named portfolio, and the rule "
                f"{self.name} has none.\nChoose one with --portfolio. An empty table "
                "[portfolio.NAME] in --config is long-short with the default limits."
            )
        own = self.portfolio
        return self.changed(**{kind: (*getattr(own, kind), *ids) for kind, ids in lists.items()})


def _trading_settings(
    record: Record, stored: Mapping[str, Any], options: Mapping[str, Any]
) -> StudySettings:
    given = {name: getattr(record, name) for name in TRADING}
    if record.microcap_share is not None:
        given |= {"microcaps": False, "microcap_share": record.microcap_share}
    given |= {
        key: stored[key] for key in (*TRADING, "microcaps", "microcap_share") if key in stored
    }
    return apply_options(StudySettings(), given | dict(options), "a forecast")


def _same_limits(own: PortfolioSettings, saved: PortfolioSettings) -> bool:
    # A fit fills in the benchmark, so the very file that it read may lack one.
    costs: dict[str, Any] = {"aum": saved.aum, "borrow_fee": saved.borrow_fee}
    return saved == replace(own, benchmark=own.benchmark or saved.benchmark, **costs)


def _require_known(model: LiveModel, name: str, known: Mapping[str, PortfolioSettings]) -> None:
    require(
        model.risk_state,
        "The model was saved by an earlier cavb, without the risk model that a named portfolio "
        "needs.\nFit it again with `cavb fit`, or choose a rule with --rule.",
    )
    require(known, f"The model was saved with no named portfolio, so it has no {name}.\n{_DEFINE}")
    reject_unknown([name], known, "portfolio")
