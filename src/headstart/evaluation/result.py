"""The result of `evaluate`: the findings, with ways to show them."""

import html
import json
import os
from typing import TYPE_CHECKING

from headstart.files.atomic import replacing
from headstart.report.findings import Findings
from headstart.report.formatting import loss_digits

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evaluation(Findings):
    """What [`evaluate`][headstart.evaluate] found: a verdict, and the pandas frames behind it.

    Printing it shows the verdict and the summary. In a notebook it shows the whole report.

    The manual defines [the measures and the rules of the verdict](../evaluation.md#measures).

    Attributes
    ----------
    verdict : str
        A few plain sentences. The last say what they rest on: the numbers of labels, the test rows
        and how many of those had a rare outcome. Under eight labels, they warn that more labels
        may change the answer.
    conclusion : str
        The verdict in a word: "transfer", "pool", "no-gain", "hurts" or "too-few-tasks".
    best : str
        The method with the lowest loss, baselines aside.
    summary : DataFrame
        A row per `method`, averaged over the numbers of labels above zero. It has the loss, then
        `accuracy` or else `rmse` and `coverage`, then `labels_saved`, whether that is only a lower
        bound (`saved_at_least`), and the shares of tasks `helped`, `hurt` and `undecided`.
    curves : DataFrame
        A row per `method` and `shots`, with every measure and `calibration_error`. Each has an
        interval, as in `log_loss_low` and `log_loss_high`.
    comparisons : DataFrame
        A row per `method`, `baseline` and `shots`. `gain` is the fall in loss, between `gain_low`
        and `gain_high`. `p_value` is from a one-tailed paired t test over tasks, and `p_adjusted`
        has Holm's correction. For classes, `p_deviance` is from an analysis of deviance of the
        correct answers, with a random intercept per training set. That treats test rows as
        independent, so it finds differences more readily than the t test does.
    by_task : DataFrame
        A row per `task`, `method` and `shots`, with the measures.
    outcomes : DataFrame
        A row per `task` and `method`, with its `gain` over the strongest baseline, `gain_low` and
        `gain_high`. The `outcome` is "helped" or "hurt" if that interval, taken across the task's
        rows, is clear of zero, and otherwise "undecided". Chance alone marks a few tasks.
    calibration : DataFrame
        A row per `method`, `shots` and bin: the mean `predicted` probability, the `observed` rate
        and the bin's `share` of rows. With more than two classes it is about the predicted class.
        For a number, `predicted` is a central interval's level, and `observed` is its coverage.
    predictions : DataFrame
        For a number, up to 150 test rows per `method` and `shots`: the `task`, the `row`'s
        position in the table, its `actual` label, the `predicted` mean, and the 80% interval's
        `low` and `high`. It is empty for classes.
    horizons : DataFrame
        With an `order`, a row per `method` and `horizon`, which counts a task's distinct times from
        its last label. It has the loss, any `coverage`, and the number of test `rows`.
    effects : DataFrame
        The `explain()` table of a model of all the rows, which is never scored. That model is the
        best method if it is a transfer model, and otherwise one with `effort="linear"`. The added
        `typical_change` is a number's standard deviation, or 1, and makes effects comparable.
    task_map : DataFrame
        Up to 600 tasks, placed at `x` and `y` so that near tasks predict alike in that same model.
        `group` numbers their clusters.
    columns : DataFrame
        How each `column` was `read_as`, with a `note`.
    skipped : DataFrame
        The `task` and `rows` of each task that was too small or too early to score.
    facts : dict
        `label`, `task`, `outcome`, its `classes` or `likelihood`, `rows`, `tasks`, `scored_tasks`,
        `tested_rows`, `copies`, `folds`, `shots`, the strongest `baseline`, and the `design` in
        words. A forward test adds its `order`, `periods` and `rules`. A rare outcome adds the
        `rare` classes, their `rare_rate` and `tested_cases`. A `note` that you add heads the
        report.

    Examples
    --------
    >>> import headstart as hs
    >>> pixels = hs.datasets.make_bitmaps(30, 30)  # simulated, with only four tasks
    >>> X, y = pixels[["task", "x", "y"]], pixels["label"]
    >>> result = hs.evaluate(X, y, "task", methods="learned-prior", shots=[4], folds=2, draws=1)
    >>> result.conclusion, result.best
    ('too-few-tasks', 'learned-prior')
    >>> result.comparisons["baseline"].tolist()
    ['target-only', 'pooled', 'majority']
    """

    def plot(self, measure: str | None = None) -> "Figure":
        """Draw the learning curves: each method's score against the number of labels.

        Bands are 95% intervals. For a rare outcome only the best method has one, and the scale
        fits that method and those whose loss is at most 10% above that of `majority`.

        Parameters
        ----------
        measure : str, optional
            A measure in `curves`, such as "auc" or "coverage". The default is the loss.

        Returns
        -------
        matplotlib.figure.Figure
            Save it with its `savefig`.

        Examples
        --------
        >>> import headstart as hs
        >>> pixels = hs.datasets.make_bitmaps(30, 30)  # simulated
        >>> X, y = pixels[["task", "x", "y"]], pixels["label"]
        >>> result = hs.evaluate(X, y, "task", methods="learned-prior", shots=[0, 4], folds=2)
        >>> result.plot("auc").axes[0].get_title("left")
        'AUC (higher is better)'
        """
        from headstart.report.plots import learning_curves  # matplotlib is slow to import

        return learning_curves(self, measure)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Make the report, as one HTML page that needs no other file.

        The report says that tasks differ in an effect only if its `spread_low` in `effects` is
        above zero. It says that they disagree on its direction only if `spread_low` exceeds the
        size of the shared effect. Where nothing clearly differs, its map marks no groups.

        Parameters
        ----------
        path : str or path, optional
            A file to write the page to.

        Returns
        -------
        str
            The page.

        Examples
        --------
        >>> import headstart as hs
        >>> pixels = hs.datasets.make_bitmaps(30, 30)  # simulated
        >>> X, y = pixels[["task", "x", "y"]], pixels["label"]
        >>> result = hs.evaluate(X, y, "task", methods="learned-prior", shots=[0, 4], folds=2)
        >>> result.facts["note"] = "These pixels are simulated."
        >>> "These pixels are simulated." in result.to_html()
        True
        """
        from headstart.report.page import render

        page = render(self)
        if path is not None:
            with replacing(path) as file:
                file.write(page.encode())
        return page

    def to_json(self) -> str:
        """Give the verdict, the facts and the main frames as JSON, as `evaluate --json` does.

        Returns
        -------
        str
            An object in which each frame is a list of rows. A missing figure is `null`.

        Examples
        --------
        >>> import json
        >>> import headstart as hs
        >>> pixels = hs.datasets.make_bitmaps(30, 30)  # simulated
        >>> X, y = pixels[["task", "x", "y"]], pixels["label"]
        >>> result = hs.evaluate(X, y, "task", methods="learned-prior", shots=[0, 4], folds=2)
        >>> print(*json.loads(result.to_json()))
        verdict conclusion best facts summary curves comparisons outcomes skipped
        """
        frames: tuple[str, ...] = ("summary", "curves", "comparisons", "outcomes", "skipped")
        frames += ("horizons",) * (not self.horizons.empty)
        records = {key: json.loads(getattr(self, key).to_json(orient="records")) for key in frames}
        verdict = {"verdict": self.verdict, "conclusion": self.conclusion, "best": self.best}
        return json.dumps({**verdict, "facts": self.facts, **records}, indent=1)

    def __repr__(self) -> str:
        summary = self.summary.round(max(3, loss_digits(self)))
        return f"{self.verdict}\n\n{summary.to_string(index=False)}"

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles out of the notebook's."""
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'
