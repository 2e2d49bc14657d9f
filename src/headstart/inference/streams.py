"""The random numbers behind joint draws: a stream for each task, and one that all tasks share."""

from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np

from headstart.compute import Array
from headstart.data.batch import Batch


@dataclass(frozen=True)
class Streams:
    """`shocks` are draws of what all tasks go through, at each of the `times` and by score."""

    seed: int
    count: int
    times: Array = field(default_factory=lambda: np.zeros(0))
    shocks: Array = field(default_factory=lambda: np.zeros(0))

    def of(self, task: str, use: str) -> np.random.Generator:
        """It depends on the task's id, and not on the other tasks that are drawn beside it."""
        digest = blake2b(f"{use}:{task}".encode(), digest_size=16).digest()
        return np.random.default_rng([self.seed, int.from_bytes(digest)])

    def shared(self, use: str) -> np.random.Generator:
        return self.of("", f"shared {use}")

    def uniforms(self, rows: Batch, width: int) -> Array:
        """For the labels' own noise, shaped (rows, count, width)."""
        pairs = zip(rows.names, rows.sizes, strict=True)
        drawn = [self.of(name, "noise").random((size, self.count, width)) for name, size in pairs]
        return np.concatenate([np.zeros((0, self.count, width)), *drawn])


def drawn_classes(probabilities: Array, uniforms: Array) -> Array:
    """From probabilities along the last axis, with a uniform number for each set of them."""
    return (probabilities[..., :-1].cumsum(axis=-1) < uniforms[..., None]).sum(axis=-1) * 1.0
