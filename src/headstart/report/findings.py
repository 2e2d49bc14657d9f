"""What a report shows: the frames that an evaluation produces."""

from dataclasses import dataclass, field, replace
from typing import cast

import pandas as pd

from headstart.report.wording import RARE, WORDINGS, Wording


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """The frames of an evaluation, without the ways to show them. `Evaluation` describes each."""

    verdict: str
    conclusion: str
    best: str
    summary: pd.DataFrame
    curves: pd.DataFrame
    comparisons: pd.DataFrame
    by_task: pd.DataFrame
    outcomes: pd.DataFrame
    calibration: pd.DataFrame
    effects: pd.DataFrame
    task_map: pd.DataFrame
    columns: pd.DataFrame
    skipped: pd.DataFrame
    facts: dict[str, object]
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    horizons: pd.DataFrame = field(default_factory=pd.DataFrame)


def wording_of(findings: Findings) -> Wording:
    if "rare" in findings.facts:
        return RARE
    rules = cast(list[str], findings.facts.get("rules", []))
    return replace(WORDINGS[str(findings.facts.get("outcome", "classes"))], rules=tuple(rules))
