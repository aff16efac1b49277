"""The models that a plan's blends add to the race."""

from collections.abc import Collection, Mapping

from cavb.errors import require
from cavb.settings.blend import BlendSettings
from cavb.study.specs import require_plain_name


def member_models(blends: Mapping[str, BlendSettings], models: Collection[str]) -> list[str]:
    """Those of the `models` that are in a blend. Other members are known only with the data."""
    members = []
    for name, settings in blends.items():
        require_plain_name(name, "blend")
        require(
            name not in models,
            f"A blend and a model are both called {name}.\nGive the blend another name.",
        )
        for member in (each.name.lower() for each in settings.parsed if each.kind != "column"):
            require(
                member not in blends,
                f"The blend {name} has {member}, which is a blend, as a member.\nList that one's "
                f"members in its place. For a characteristic, write column:{member}.",
            )
            members += [member] if member in models else []
    return members
