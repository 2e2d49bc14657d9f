"""Cross-fitted boosting that stops, or gives up, by what it gains on held-out tasks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from joblib import effective_n_jobs

from headstart.compute import Array
from headstart.methods.transfer.fit.training import clear_gain
from headstart.methods.transfer.mean.trees.forest import Forest, from_lightgbm
from headstart.progress import steps

_BLOCK = 10
_PATIENCE = 3
_COLUMNS_PER_TREE = 1000  # of a wider table, each tree sees a random part


class Objective(Protocol):
    def review(self, added: Array) -> Array:
        """Take note of what the trees add to every row, and return each task's loss."""

    def derivatives(self, added: Array, rows: Array) -> tuple[Array, Array]:
        """The loss's gradient and curvature on these rows."""


@dataclass(frozen=True)
class Growth:
    depth: int
    rounds: int
    settings: dict[str, Any]


class Boosted(NamedTuple):
    """Trees for new tasks, and what each row gets from trees that never saw its task."""

    forest: Forest
    held_out: Array


def boost(
    matrix: Array,
    owners: Array,
    folds: Array,
    outputs: int,
    objective: Callable[[int], Objective],
    growth: Growth,
    seed: int,
    n_jobs: int | None,
) -> Boosted | None:
    """Grow trees for every fold in step, or return None if they do not help.

    `folds` gives each task's fold. `objective` builds the loss for a held-out fold, and for the
    fold past the last, which holds nothing out.
    """
    count = int(folds.max()) + 1
    row_folds, tasks = folds[owners], np.arange(len(folds))

    def grower(fold: int) -> _Grower:
        return _Grower(matrix, row_folds != fold, outputs, objective(fold), growth, seed + fold)

    if not all(np.ptp(matrix[row_folds != fold], axis=0).any() for fold in range(count)):
        return None
    growers = [grower(fold) for fold in range(count)]
    start = np.array([each.review() for each in growers])[folds, tasks]
    best_blocks, best_gains, held_out = 0, np.zeros(len(folds)), np.zeros((len(matrix), outputs))
    blocks = growth.rounds // _BLOCK
    with (
        ThreadPoolExecutor(effective_n_jobs(n_jobs), initializer=_silence_lightgbm) as pool,
        steps("Growing trees", blocks) as advance,
    ):
        for block in range(1, blocks + 1):
            gains = start - np.array(list(pool.map(_Grower.grow, growers)))[folds, tasks]
            if gains.sum() > best_gains.sum() + 1e-4 * abs(start.sum()):
                best_blocks, best_gains = block, gains
                for fold, each in enumerate(growers):
                    held_out[row_folds == fold] = each.added[row_folds == fold]
            elif block - best_blocks >= _PATIENCE:
                break
            advance()
    if not clear_gain(best_gains):
        return None
    final = grower(count)
    final.review()
    for _ in range(best_blocks):
        final.grow()
    return Boosted(from_lightgbm(final.booster.dump_model(), growth.depth), held_out)


def require_lightgbm() -> None:
    """LightGBM's wheels need the system's OpenMP. The copy inside scikit-learn does not serve."""
    try:
        import lightgbm  # noqa: F401
    except OSError as error:
        raise OSError(
            "LightGBM could not be loaded, which usually means that OpenMP is missing. Install it "
            "with `brew install libomp` on macOS, or `apt install libgomp1` on Debian or Ubuntu. "
            f"Or set the effort to medium, which grows no trees. The loader said: {error}"
        ) from error


def _silence_lightgbm() -> None:
    """LightGBM keeps its verbosity per thread, and sets it whenever it reads parameters."""
    import lightgbm

    lightgbm.Dataset(np.zeros((1, 1)), params={"verbose": -1}).construct()


class _Grower:
    def __init__(
        self, matrix: Array, kept: Array, outputs: int, loss: Objective, growth: Growth, seed: int
    ) -> None:
        import lightgbm  # slow to import, and prediction never needs it

        settings = {
            "objective": "none",
            "num_class": outputs,
            "max_depth": growth.depth,
            "use_missing": False,
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "num_threads": 1,
            "force_col_wise": True,
            "deterministic": True,
            "seed": seed,
            "verbose": -1,
            "feature_fraction": min(1.0, _COLUMNS_PER_TREE / matrix.shape[1]),
            **growth.settings,
        }
        self.matrix, self.rows, self.loss = matrix, np.flatnonzero(kept), loss
        data = lightgbm.Dataset(matrix[kept], np.zeros(len(self.rows)), params=settings)
        self.booster = lightgbm.Booster(settings, data)
        self.added = np.zeros((len(matrix), outputs))

    def review(self) -> Array:
        return self.loss.review(self.added)

    def grow(self) -> Array:
        done = self.booster.current_iteration()
        for _ in range(_BLOCK):
            self.booster.update(fobj=self._derivatives)
        if self.booster.current_iteration() > done:
            more = self.booster.predict(self.matrix, done, raw_score=True, num_threads=1)
            self.added += np.reshape(more, self.added.shape)
        return self.review()

    def _derivatives(self, added: Array, _: object) -> tuple[Array, Array]:
        gradient, curvature = self.loss.derivatives(added.reshape(len(self.rows), -1), self.rows)
        return gradient.reshape(added.shape), curvature.reshape(added.shape)
