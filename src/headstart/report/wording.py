"""What is measured for each kind of outcome, and what a reader sees it called."""

from dataclasses import dataclass, field, replace

TARGET_ONLY, POOLED = "target-only", "pooled"
LAST_VALUE, LAST_SEASON = "last-value", "last-season"
RULES = {LAST_VALUE: "repeating the last value", LAST_SEASON: "repeating the last season"}
SHARES = ("accuracy", "coverage", "average_precision")  # shown as percentages
TOP = 0.1  # the share of rows, highest risk first, at which lift is measured
INTERVAL = 0.8  # the level at which coverage is measured


@dataclass(frozen=True)
class Wording:
    """`names` has the measures of the summary, and `titles` all that have a learning curve.

    The first is the loss that the verdict rests on. `naive` is the baseline that ignores the
    columns, and `guessing` says what it does. `printed` has the measures that a terminal shows
    beside the loss, each with its legend. `unshown` ones stay in the summary, for programs.
    `rules` are the further baselines of a forecast.
    """

    outcome: str
    names: dict[str, str]
    titles: dict[str, str]
    naive: str
    guessing: str
    calibration_axes: tuple[str, str]
    effect_axis: str
    unplotted_terms: tuple[str, ...] = ()
    printed: dict[str, str] = field(default_factory=dict)
    unshown: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()

    @property
    def loss(self) -> str:
        return next(iter(self.names))

    @property
    def loss_name(self) -> str:
        """As it is written within a sentence."""
        name = self.names[self.loss]
        return name if name.isupper() else name.lower()

    @property
    def baselines(self) -> tuple[str, ...]:
        return TARGET_ONLY, POOLED, self.naive, *self.rules


CLASSES = Wording(
    "classes",
    names={"log_loss": "Log loss", "accuracy": "Accuracy"},
    titles={
        "log_loss": "Log loss (lower is better)",
        "accuracy": "Accuracy (higher is better)",
        "auc": "AUC (higher is better)",
        "brier": "Brier score (lower is better)",
        "calibration_error": "Calibration error (lower is better)",
    },
    naive="majority",
    guessing="guessing the usual class rates",
    calibration_axes=("Predicted probability", "Observed rate"),
    effect_axis="Change in log odds",
)
RARE = replace(
    CLASSES,
    names={"log_loss": "Log loss", "average_precision": "Average precision", "lift": "Lift"},
    titles={
        "log_loss": CLASSES.titles["log_loss"],
        "average_precision": "Average precision (higher is better)",
        "lift": f"Lift in the top {TOP:.0%} (higher is better)",
        **CLASSES.titles,
    },
    guessing="guessing the base rate",
    unplotted_terms=("(intercept)",),  # so far below zero that it would dwarf the effects
    printed={
        "average_precision": "Precision is average precision: chance gives about the base rate.",
        "lift": f"Lift is how many times the base rate the top {TOP:.0%} of rows have.",
    },
    unshown=("accuracy",),
)
NUMBER = Wording(
    "number",
    names={"crps": "CRPS", "rmse": "RMSE", "coverage": "Coverage"},
    titles={
        "crps": "CRPS (lower is better)",
        "rmse": "RMSE (lower is better)",
        "coverage": f"Coverage of {INTERVAL:.0%} intervals",
        "calibration_error": "Calibration error (lower is better)",
    },
    naive="overall",
    guessing="guessing from the overall distribution",
    calibration_axes=("Level of the interval", "Labels inside it"),
    effect_axis="Change in the label, on the model's scale",
    unplotted_terms=("(intercept)", "(noise)"),  # levels, which would dwarf the changes
    printed={
        "rmse": "RMSE is the error of the mean.",
        "coverage": f"Coverage is of {INTERVAL:.0%} intervals.",
    },
)
COUNTS = replace(
    NUMBER,
    outcome="counts",
    guessing="guessing from the overall rate",
    effect_axis="Change in log odds or log rate",
)
CHOICES = replace(
    CLASSES,
    outcome="choices",
    titles={name: CLASSES.titles[name] for name in ("log_loss", "accuracy", "calibration_error")},
    naive="chance",
    guessing="picking a row at random",
    effect_axis="Part-worth, in log odds",
)
TIMES = replace(
    NUMBER,
    outcome="times",
    names={"log_loss": "Log loss"},
    titles={name: CLASSES.titles[name] for name in ("log_loss", "calibration_error")},
    guessing="guessing from the overall survival curve",
    calibration_axes=("Predicted chance of the event in a period", "Observed rate"),
    effect_axis="Change in log time",
    printed={},
)
WORDINGS = {each.outcome: each for each in (CLASSES, NUMBER, COUNTS, CHOICES, TIMES)}
