"""Step sizes that keep an iteration from overshooting further every round."""

import numpy as np

from headstart.compute import Array

_LONGEST_STEP = 1.5  # root mean square, in scores: sites hold only near where they were fitted
_SHORTEST_SHARE = 0.05


class Damping:
    """Aitken's relaxation: when a move undoes the last one, take a smaller share of it.

    Each score, and each group of effects, proposes its move as if the others stood still.
    """

    def __init__(self, most: float) -> None:
        self.most = self.share = most
        self.last: Array | None = None

    def size(self, move: Array) -> float:
        """How much of a proposed change in the scores to take."""
        if self.last is not None and (length := float((self.last**2).sum())) > 0:
            undone = 1 - float((move * self.last).sum()) / length
            self.share = self.share / undone if undone > self.share / self.most else self.most
        longest = _LONGEST_STEP / max(float(np.sqrt((move**2).mean())), 1e-12)
        self.last, self.share = move, min(max(self.share, _SHORTEST_SHARE), longest)
        return self.share
