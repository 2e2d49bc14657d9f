"""`advise`: from the answered invitations, how likely each unanswered one is to be accepted."""

import pandas as pd

from headstart.errors import InputError, counted, warn
from headstart.meetings.ics.events import as_address
from headstart.meetings.reasons import reasons_for
from headstart.methods.transfer import TransferClassifier

TASK, LABEL, ID = "person", "accepted", "uid"
# Left to be guessed, these would depend on how often a team's subjects and inviters repeat.
COLUMN_TYPES = {"subject": "text", "organiser": "category"}
_SHOWN = [TASK, ID, "start", "organiser", "subject"]
_FEW_ANSWERS = 30


def advise(
    invitations: pd.DataFrame,
    person: str | None = None,
    *,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Learn from the answered invitations, and say how each unanswered one is likely to go.

    Each person is a task of a `TransferClassifier`. Someone without answers gets what holds for
    the others. With under 30 answers in all, a warning says that the advice is rough.

    Parameters
    ----------
    invitations : DataFrame
        As from `read_calendars`. Columns that you add are features too. `uid` never is.
    person : str, optional
        Advise only the person with this address. Everyone's answers still count.
    random_state : int or None, default=0
        Seeds the model.
    n_jobs : int, optional
        The number of threads, as for the estimators.

    Returns
    -------
    DataFrame
        The unanswered rows' `person`, `uid`, `start`, `organiser` and `subject`, under their own
        index. Then the `probability` of accepting, and up to three reasons in words, split between
        `reasons_for` and `reasons_against`.

    Raises
    ------
    InputError
        If the answers do not include both an accepted and a declined invitation, or `person` has
        no row.

    Examples
    --------
    >>> import tempfile
    >>> import headstart as hs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = hs.datasets.write_calendars(folder, people=3, weeks=4)  # simulated
    ...     invitations = hs.meetings.read_calendars(folder)
    >>> advice = hs.meetings.advise(invitations, "ann@example.org")
    >>> len(advice), list(advice.columns[-3:])
    (3, ['probability', 'reasons_for', 'reasons_against'])
    """
    if not isinstance(invitations, pd.DataFrame) or {*_SHOWN, LABEL} - set(invitations):
        raise InputError("invitations must be a table from read_calendars, with all its columns.")
    answered = invitations[invitations[LABEL].notna()]
    asked = invitations if person is None else invitations_of(invitations, person)
    asked = asked[asked[LABEL].isna()]
    if not len(asked):
        return asked[_SHOWN].assign(probability=0.0, reasons_for="", reasons_against="")
    _check_answers(answered[LABEL])
    varied = [name for name in answered if answered[name].nunique(dropna=False) > 1]
    columns = [TASK, *(name for name in varied if name not in (TASK, LABEL, ID))]
    model = TransferClassifier(
        task=TASK,
        column_types={name: kind for name, kind in COLUMN_TYPES.items() if name in columns},
        random_state=random_state,
        n_jobs=n_jobs,
    )
    model.fit(answered[columns], answered[LABEL].astype(bool))
    parts = model.contributions(asked[columns]).iloc[:, :-1]  # the last is the person's own level
    reasons = [reasons_for(asked.iloc[row], parts.iloc[row]) for row in range(len(asked))]
    return asked[_SHOWN].assign(
        probability=model.predict_proba(asked[columns])[:, 1],
        reasons_for=[each[0] for each in reasons],
        reasons_against=[each[1] for each in reasons],
    )


def invitations_of(invitations: pd.DataFrame, person: str) -> pd.DataFrame:
    own = invitations[invitations[TASK] == as_address(str(person))]
    if not len(own):
        raise InputError(f"The calendars hold no invitations to {person!r}.", value=person)
    return own


def _check_answers(answers: pd.Series) -> None:
    if not len(answers):
        raise InputError(
            "No invitation has been accepted or declined, so there is nothing to learn from. "
            "Add the calendars of colleagues who have answered some."
        )
    if answers.nunique() < 2:
        given = "accepted" if answers.all() else "declined"
        raise InputError(
            f"Every answered invitation was {given}, so there is no choice to learn from. "
            "Add calendars that hold both answers."
        )
    if len(answers) < _FEW_ANSWERS:
        message = f"The advice rests on only {counted(len(answers), 'answer')}, so it is rough."
        warn(message)
