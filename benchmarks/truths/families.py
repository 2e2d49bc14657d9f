"""The families of cases. Each fixes one thing, and a seed draws the rest."""

import zlib
from dataclasses import dataclass, field

import numpy as np

CLASSES = ("two_classes", "rare_class", "several_classes")
NUMBERS = ("normal", "amount", "count", "rating", "share")
EFFORTS = ("linear", "medium", "full")


@dataclass(frozen=True)
class Case:
    """Spreads, slopes and noise are on the scale of a row's score."""

    kind: str
    effort: str
    tasks: int
    rows: int
    numbers: int
    levels: int
    signal: float
    spread: float
    slope_spread: float
    noise: float
    unit: float
    even: bool = False  # whether all sources have the same number of rows
    twist: str = ""


@dataclass(frozen=True)
class Family:
    """A list in `fixed` is a choice, and `shapes` are choices of (tasks, rows)."""

    tables: int
    kinds: tuple[str, ...] = CLASSES + NUMBERS
    fixed: dict = field(default_factory=dict)
    shapes: tuple[tuple[int, int], ...] = ()


def twisted(twist: str, kinds: tuple[str, ...] = CLASSES + NUMBERS, **fixed) -> Family:
    return Family(16, kinds, {"twist": twist, **fixed})


def eight_rows(kinds: tuple[str, ...]) -> Family:
    fixed = {"even": True, "numbers": [1, 2, 3], "levels": 0}
    return Family(90, kinds, fixed, shapes=((1, 8), (2, 4), (4, 2)))


FAMILIES = {
    **{kind: Family(12, (kind,)) for kind in CLASSES + NUMBERS},
    "tasks_1": Family(64, fixed={"tasks": 1}),
    "tasks_2": Family(48, fixed={"tasks": 2}),
    "tasks_5": Family(32, fixed={"tasks": 5}),
    "tasks_100": Family(8, fixed={"tasks": 100}),
    "tasks_1000": Family(4, fixed={"tasks": 1000, "rows": [4, 8]}),
    "rows_2": Family(32, fixed={"rows": 2, "even": True}),
    "rows_5": Family(16, fixed={"rows": 5, "even": True}),
    "rows_200": Family(8, fixed={"rows": 200, "tasks": [8, 16], "even": True}),
    "rows_5000": Family(4, fixed={"rows": 5000, "tasks": 6, "even": True}),
    "eight_rows_numbers": eight_rows(NUMBERS),
    "eight_rows_classes": eight_rows(CLASSES),
    "weights_counted": twisted("counted", (*CLASSES, "count", "rating"), rows=[2, 4], tasks=16),
    "weights_thinned": twisted("thinned", ("rare_class",)),
    "weights_repeated": twisted("repeated", rows=5, tasks=10),
    "column_skewed": twisted("skewed"),
    "column_constant": twisted("constant"),
    "column_collinear": twisted("collinear"),
    "column_cyclic": twisted("cyclic"),
    "beyond_straight": twisted("straight"),
    "beyond_flat": twisted("flat"),
    # Bounded outcomes leave no room for a task to be far away.
    "far_labels": twisted("far_labels", ("normal", "amount", "count")),
    "far_columns": twisted("far_columns"),
    "wild_cell": twisted("wild_cell"),
    "wild_label": twisted("wild_label", NUMBERS),
    "wild_weight": twisted("wild_weight"),
    "source_tasks": twisted("sources"),
    **{f"effort_{effort}": Family(16, fixed={"effort": effort}) for effort in EFFORTS},
}


def draw_case(name: str, seed: int) -> tuple[Case, np.random.Generator]:
    """A case, and the generator that goes on to draw its table."""
    family, salt = FAMILIES[name], zlib.crc32(name.encode())
    rng = np.random.default_rng([seed, salt])
    settings = {
        # Kinds take turns, so that a short run meets as many as it can.
        "kind": family.kinds[(seed + salt) % len(family.kinds)],
        "effort": str(rng.choice(EFFORTS)),
        "tasks": int(rng.integers(12, 41)),
        "rows": int(rng.integers(8, 31)),
        "numbers": int(rng.integers(1, 5)),
        "levels": int(rng.choice([0, 0, 4])),
        "signal": float(rng.choice([0.3, 0.7, 1.2])),
        "spread": float(rng.choice([0.2, 0.5, 1.0])),
        "slope_spread": float(rng.choice([0.0, 0.2, 0.5])),
        "noise": float(rng.choice([0.4, 0.7, 1.2])),
        "unit": float(10.0 ** rng.integers(-3, 5)),
    }
    for key, value in family.fixed.items():
        settings[key] = value[rng.integers(len(value))] if isinstance(value, list) else value
    if family.shapes:
        settings["tasks"], settings["rows"] = family.shapes[rng.integers(len(family.shapes))]
    return Case(**settings), rng
