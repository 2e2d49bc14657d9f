"""Judge the model on one simulated table, beside the plain mixed model."""

import time
from dataclasses import asdict, replace

import numpy as np
from quantile_scores import GRID, covered, crps, finite, inside

import headstart as hs

from .families import Case, draw_case
from .mixed import MixedModel
from .tables import Table, draw_table


def fit_ours(case: Case, table: Table, seed: int):
    settings = {"effort": case.effort, "random_state": seed}
    if table.classes:
        model = hs.TransferClassifier("task", classes=range(table.classes), **settings)
    else:
        model = hs.TransferRegressor("task", **settings)
    model.fit(*table.sources)
    if table.wild is not None:
        model.adapt(*table.wild).refresh()
    return model if table.shown is None else model.adapt(*table.shown)


def judge_classes(model, peer: MixedModel, table: Table) -> dict:
    """Figures for each query. Losses are expectations, so labels add no noise."""
    X, truth = table.queries, table.truth
    intervals = finite(model.predict_interval(X, 0.9))
    hits = inside(intervals.reshape(-1, 2), truth.reshape(-1, 1)).reshape(truth.shape).mean(axis=1)
    figures = {"inside": hits, "covered": hits}
    both = {"": model.predict_proba(X), "peer_": peer.probabilities(X, table.shown)}
    for who, chances in both.items():
        figures[who + "loss"] = -(truth * np.log(finite(chances).clip(1e-300))).sum(axis=1)
        figures[who + "error"] = ((chances - truth) ** 2).mean(axis=1)
    return figures


def judge_numbers(model, peer: MixedModel, table: Table) -> dict:
    """Figures for each query, in SDs of the outcome so that tables can be pooled."""
    X, draws, scale = table.queries, table.draws, table.draws.std()
    ours = model.predict(X), model.predict_quantiles(X, GRID)
    figures = {
        "inside": inside(finite(model.predict_interval(X, 0.9)), draws),
        "covered": covered(ours[1], draws),
    }
    for who, (mean, quantiles) in {"": ours, "peer_": peer.numbers(X, table.shown, GRID)}.items():
        figures[who + "loss"] = crps(finite(quantiles), draws) / scale
        figures[who + "error"] = ((finite(mean) - table.truth) / scale) ** 2
    return figures


def gap_to_repeats(model, case: Case, table: Table, seed: int) -> float:
    """The most that a prediction moves when weights become repeated rows."""
    repeats = replace(table, sources=table.sources.repeated(), shown=table.shown.repeated())

    def answers(model) -> np.ndarray:
        X = table.queries
        interval = model.predict_interval(X, 0.9).reshape(len(X), -1)
        if table.classes:
            return finite(np.c_[model.predict_proba(X), interval])
        return finite(np.c_[model.predict(X), interval]) / table.draws.std()

    return np.abs(answers(model) - answers(fit_ours(case, repeats, seed))).max()


def trial(family: str, seed: int) -> dict:
    """One table's settings and figures. Errors are RMSEs against the true mean."""
    case, rng = draw_case(family, seed)
    table, start = draw_table(case, rng), time.perf_counter()
    model = fit_ours(case, table, seed)
    result = {"family": family, "seed": seed, **asdict(case)}
    result["likelihood"] = getattr(model, "likelihood_", "classes")
    if table.sources.weights is not None:
        result["gap"] = gap_to_repeats(model, case, table, seed)
    # Copies of one label are not the evidence that they claim to be, so only the gap is judged.
    if case.twist != "repeated":
        # The peer never sees the wild row: a ruined peer would be easy to beat.
        peer = MixedModel(table.sources, table.classes)
        rows = (judge_classes if table.classes else judge_numbers)(model, peer, table)
        result |= {name: values.mean() for name, values in rows.items()}
        result |= {name: np.sqrt(result[name]) for name in ("error", "peer_error")}
        result["ratio"] = result["loss"] / result["peer_loss"]
        for shots in np.unique(table.shots):
            these = table.shots == shots
            result[f"ratio_{shots}"] = rows["loss"][these].sum() / rows["peer_loss"][these].sum()
            result[f"covered_{shots}"] = rows["covered"][these].mean()
    return result | {"seconds": time.perf_counter() - start}
