"""The estimators' classes. Each is made from its line in the registry when it is first used."""

from collections.abc import Collection
from functools import cache
from inspect import Parameter, Signature, cleandoc
from textwrap import fill, indent

from cavb.api.estimators.estimator import Estimator
from cavb.api.estimators.parameters import model_defaults, option_defaults
from cavb.models import MODELS, default_model

# A class's name, and its model's. Of the registry's variants, only CQVAE is a model of its own.
ESTIMATORS = {
    path.partition(":")[2]: name for name, (path, changes) in MODELS.items() if not changes
} | {"CQVAE": "cqvae"}

# The parameters that mean the same in every model that has them.
_SHARED = {
    "n_factors": "The number of latent factors.",
    "seeds": "The number of fits that are averaged.",
    "premium": "How the factors' expected returns are estimated: rolling, expanding or shrunk.",
    "history": "Whether features from stocks' past returns are added to the characteristics.",
    "val_months": "The last months, which stop and tune the fit. By default a third of the months "
    "and at most 120, or none for a factor model that has nothing to stop or tune.",
    "refit": "Whether a final fit trains on the validation months too.",
}


@cache
def estimator_class(title: str) -> type[Estimator]:
    model = default_model(ESTIMATORS[title])
    own, options = model_defaults(model), option_defaults(model)
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default)
        for name, default in (own | options).items()
    ]
    listing = _parameter_list(own, options)
    attributes = {
        "__module__": "cavb",
        "__doc__": f"{model.description}.\n\n{cleandoc(model.__doc__ or '')}\n\n{listing}",
        "__signature__": Signature(keywords),
        "_name": ESTIMATORS[title],
        "_model_defaults": own,
        "_option_defaults": options,
    }
    return type(title, (Estimator,), attributes | own | options)


def _parameter_list(own: Collection[str], options: Collection[str]) -> str:
    """The docstring's section on the model's `own` parameters and on a study's `options`."""
    entries = {name: text for name, text in _SHARED.items() if name in own or name in options}
    for names, text in (
        (own, "The model's own settings, as described above and on its page of the manual."),
        (options, "As in `cavb.run`. A monthly table may be a path or a frame."),
    ):
        if others := [name for name in names if name not in _SHARED]:
            entries[", ".join(others)] = text
    lines = (f"{names}\n{indent(fill(text, 92), '    ')}" for names, text in entries.items())
    return "\n".join(["Parameters", "----------", *lines])
