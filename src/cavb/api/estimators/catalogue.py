"""The estimators' classes. Each is made from its line in the registry when it is first used."""

from functools import cache
from inspect import Parameter, Signature, cleandoc
from textwrap import fill

from cavb.api.estimators.estimator import Estimator
from cavb.api.estimators.parameters import model_defaults, option_defaults
from cavb.models import MODELS, default_model

# A class's name, and its model's. Of the registry's variants, only CQVAE is a model of its own.
ESTIMATORS = {
    path.partition(":")[2]: name for name, (path, changes) in MODELS.items() if not changes
} | {"CQVAE": "cqvae"}

_PARAMETERS = """\
Parameters
----------
{own}
    The model's settings. `seeds` is the number of fits that are averaged, and `refit` ends with
    a fit on the validation months too.
val_months
    The last months, which stop and tune the fit. By default they are a third of the months and at
    most 120, or none for a factor model that has nothing to stop or tune.
{options}
    As in `cavb.run`. A monthly table may be a path or a frame.
"""


@cache
def estimator_class(title: str) -> type[Estimator]:
    model = default_model(ESTIMATORS[title])
    own, options = model_defaults(model), option_defaults(model)
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default)
        for name, default in (own | options).items()
    ]
    others = [name for name in options if name != "val_months"]
    listing = _PARAMETERS.format(own=fill(", ".join(own), 96), options=fill(", ".join(others), 96))
    attributes = {
        "__module__": "cavb",
        "__doc__": f"{model.description}.\n\n{cleandoc(model.__doc__ or '')}\n\n{listing}",
        "__signature__": Signature(keywords),
        "_name": ESTIMATORS[title],
        "_model_defaults": own,
        "_option_defaults": options,
    }
    return type(title, (Estimator,), attributes | own | options)
