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
    __doc__ = Findings.__doc__

    def plot(self, measure: str | None = None) -> "Figure":
        """Learning curves with their bands: by default of log loss, or of CRPS for a number."""
        from headstart.report.plots import learning_curves  # matplotlib is slow to import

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
