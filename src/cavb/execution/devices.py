"""The device that the networks train on: how it is found, and how it is put in words."""

import os
from collections.abc import Collection
from importlib.util import find_spec
from typing import NamedTuple

from cavb.panel import Panel

# A fit is marked with one of these, or else with the name of its GPU.
CPU, FALLBACK, UNRECORDED = "CPU", "CPU, for want of a GPU", "unrecorded"
NO_GPU = (
    "JAX's CUDA plugin is installed, but it could use no GPU, so the networks train on the CPU.\n"
    "Check that `nvidia-smi` shows a card. An older card or driver needs the extra gpu-cuda12."
)
_PLUGINS = ("jax_cuda12_plugin", "jax_cuda13_plugin")


class Device(NamedTuple):
    """`memory` is a GPU's, in bytes."""

    name: str = CPU
    memory: int = 0

    @property
    def is_gpu(self) -> bool:
        return self.memory > 0


def find_device(panel: Panel) -> Device:
    """A task, since only a worker may start JAX."""
    import jax

    device = jax.devices()[0]
    if device.platform == "gpu":
        return Device(device.device_kind, device.memory_stats()["bytes_limit"])
    declined = os.environ.get("JAX_PLATFORMS") == "cpu"
    return Device(FALLBACK if not declined and any(map(find_spec, _PLUGINS)) else CPU)


def trained_on(devices: Collection[str]) -> str:
    """A line on where the networks were trained. It is empty if there were none."""
    if not devices:
        return ""
    plain = {CPU: "the CPU", FALLBACK: "the CPU", UNRECORDED: "an unrecorded device"}
    places = sorted({plain.get(name, f"the GPU {name}") for name in devices})
    remarks = ["JAX's CUDA plugin could use no GPU"] * (FALLBACK in devices)
    remarks += ["GPU runs are not exactly repeatable"] * any(name not in plain for name in devices)
    return "; ".join([f"Networks trained on {' and '.join(places)}", *remarks]) + "."
