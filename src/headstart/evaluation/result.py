"""`evaluate`, and its result: the findings, with ways to show them."""

import html
import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from headstart.errors import require_choice
from headstart.evaluation.study import Plan, run_study
from headstart.evaluation.table import prepare
from headstart.files.atomic import replacing
from headstart.report.findings import MEASURES, Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evaluation(Findings):
    __doc__ = Findings.__doc__

    def plot(self, measure: str = "log_loss") -> "Figure":
        """Learning curves with their bands."""
        from headstart.report.plots import learning_curves  # matplotlib is slow to import

        require_choice("measure", measure, MEASURES)
        return learning_curves(self, measure)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one self-contained page, which is also written to `path` if given."""
        from headstart.report.page import render

        page = render(self)
        if path is not None:
            with replacing(path) as file:
                file.write(page.encode())
        return page

    def to_json(self) -> str:
        """The verdict, the facts and the main frames. A missing figure is null."""
        frames = ("summary", "curves", "comparisons", "outcomes", "skipped")
        records = {
            name: json.loads(getattr(self, name).to_json(orient="records")) for name in frames
        }
        verdict = {"verdict": self.verdict, "conclusion": self.conclusion, "best": self.best}
        return json.dumps({**verdict, "facts": self.facts, **records}, indent=1)

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.summary.round(3).to_string(index=False)}"

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles out of the notebook's."""
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'


def evaluate(
    X: Any,
    y: Any,
    task: str | int,
    *,
    methods: Any = None,
    shots: Sequence[int] | None = None,
    folds: int | Literal["leave-one-out"] = 5,
    draws: int | None = None,
    order: str | int | None = None,
    design: Literal["random", "nested"] = "random",
    test_rows: int = 100,
    max_tasks: int = 10_000,
    column_types: Mapping[Any, str] | None = None,
    categories: Mapping[Any, Sequence[Any]] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Evaluation:
    """Does transfer help on this table? Hold out whole tasks, and draw learning curves.

    Parameters
    ----------
    methods
        Names, estimators or scikit-learn classifiers, in a list or a dict by name. The default is
        "transfer" and "learned-prior". "target-only", "pooled" and "majority" are always added; a
        dict entry with one of those names replaces that baseline.
    shots
        The numbers of labels per new task. The default is 0, 2, 4, 8, 16 and 32, as far as most
        tasks' sizes allow.
    folds
        How many groups of tasks to hold out in turn, or "leave-one-out".
    draws
        Random choices of labels per task. The default is 3 to 20, and more for fewer tasks.
    order
        A column of dates or numbers. A task's earliest rows are then its labels.
    design
        "nested" is Marx et al.'s: a fixed test set, and disjoint class-stratified training sets.
    test_rows, max_tasks
        The most rows tested per task and draw, and the most tasks scored.
    column_types, categories, random_state, n_jobs
        As for the estimators.
    """
    plan = Plan(
        None if shots is None else list(shots),
        folds,
        draws,
        design,
        order is not None,
        test_rows,
        max_tasks,
        random_state,
        n_jobs,
    )
    table = prepare(X, y, task, order, column_types, categories)
    return Evaluation(**vars(run_study(table, methods, plan)))
