"""Turn rows' scores into labels of each kind, and into their true means."""

import numpy as np
from scipy.special import expit, ndtr, softmax

from .families import CLASSES, Case


class Outcome:
    """Scores are shaped (rows, width): a column per class for several classes, or else one."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case, self.rng = case, rng
        several = case.kind == "several_classes"
        self.width = int(rng.integers(3, 6)) if several else 1
        self.classes = max(self.width, 2) if case.kind in CLASSES else 0
        self.base = 0.7 * rng.normal(size=self.width) - 3.5 * (case.kind == "rare_class")
        self.origin = float(rng.choice([0, 10, 1000]))
        self.rate = float(rng.choice([0.5, 2, 20]))
        steps = int(rng.choice([4, 6, 9]))
        self.cuts = np.linspace(-1.8, 1.8, steps) + rng.uniform(-0.15, 0.15, steps)
        # Half of the counts are overdispersed, and half of the shares have exact zeros and ones.
        self.variant = bool(rng.integers(2))

    def mean(self, scores: np.ndarray) -> np.ndarray:
        """Each row's true mean, or its true class probabilities."""
        case, scores = self.case, scores + self.base
        score = scores[:, 0]
        match case.kind:
            case "several_classes":
                return softmax(scores, axis=1)
            case "two_classes" | "rare_class":
                return expit(np.c_[-score, score])
            case "normal":
                return case.unit * (self.origin + score)
            case "amount":
                return case.unit * np.exp(0.6 * score)
            case "count":
                return self.rate * np.exp(0.6 * score)
            case "rating":
                return 1 + ndtr((score[:, None] - self.cuts) / case.noise).sum(axis=1)
        return expit(score)

    def draw(self, scores: np.ndarray, draws: int = 1) -> np.ndarray:
        """Independent labels, shaped (rows, draws)."""
        case, rng, mean = self.case, self.rng, self.mean(scores)
        shape = (len(scores), draws)
        if self.classes:
            return (rng.random((*shape, 1)) > mean.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
        mean, noise = mean[:, None], case.noise * rng.normal(size=shape)
        match case.kind:
            case "normal":
                return mean + case.unit * noise
            case "amount":
                return mean * np.exp(0.6 * noise - (0.6 * case.noise) ** 2 / 2)
            case "count":
                return rng.poisson(
                    mean * (rng.gamma(3, 1 / 3, shape) if self.variant else 1), shape
                )
            case "rating":
                return 1 + np.searchsorted(self.cuts, scores + self.base + noise)
        size, mean = round(10 / case.noise**2), mean.clip(1e-9, 1 - 1e-9)
        if self.variant:
            return rng.binomial(size, mean, shape) / size
        return rng.beta(size * mean, size * (1 - mean), shape)
