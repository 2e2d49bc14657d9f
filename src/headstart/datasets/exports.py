"""`write_calendars`: a simulated team's calendars, as files."""

import os
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from headstart.core.settings import require_count
from headstart.datasets.histories import make_history
from headstart.datasets.naming import contact_addresses, owner_addresses

_MILITARY_SHARE = 8 / 21  # as in the paper


def write_calendars(
    folder: str | os.PathLike[str],
    *,
    people: int = 21,
    weeks: int = 26,
    random_state: int | None = 0,
) -> list[Path]:
    """Simulate a team, and write each member's calendar as an `.ics` file.

    The people are simulated as for `make_meetings`. A calendar holds recurring series, its owner's
    own meetings, and invitations with the owner's answers. The latest three are unanswered.
    `people.csv` gives each inviter's job, and what they are to the owner. No event or address comes
    from a real person. This needs the `calendars` extra.

    Parameters
    ----------
    folder : path
        Where to write. It is made if need be, and files of the same names are replaced.
    people : int, default=21
        How many calendars.
    weeks : int, default=26
        For how long invitations arrive. Each person gets 5 to 10 a week.
    random_state : int or None, default=0
        The same number gives the same files. None gives new people on every call.

    Returns
    -------
    list of pathlib.Path
        The calendars, each named after its owner.

    Examples
    --------
    >>> import tempfile
    >>> import headstart as hs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     paths = hs.datasets.write_calendars(folder, people=2, weeks=2)
    >>> [path.name for path in paths]
    ['ann.ics', 'ben.ics']
    """
    require_count("people", people)
    require_count("weeks", weeks)
    if random_state is not None:
        require_count("random_state", random_state, least=0)
    if find_spec("icalendar") is None:
        raise ImportError(
            "Writing calendars needs icalendar. Install headstart with its calendars extra: "
            "pip install '.[calendars]' in its source folder."
        )
    from headstart.datasets.ics import Export

    rng = np.random.default_rng(random_state)
    unused, paths, directory = contact_addresses(rng), [], []
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, owner in enumerate(islice(owner_addresses(), people)):
        group = "research" if number < people - round(_MILITARY_SHARE * people) else "military"
        history = make_history(rng, group, weeks)
        contacts = history.person.contacts
        addresses = {id(contact): next(unused) for contact in contacts}
        directory += [(addresses[id(c)], c.job, c.relationship, owner) for c in contacts]
        paths.append(Path(folder, f"{owner.partition('@')[0]}.ics"))
        paths[-1].write_bytes(Export(rng, history, owner, addresses).to_ical())
    table = pd.DataFrame(directory, columns=["address", "job", "relationship", "person"])
    table.to_csv(Path(folder, "people.csv"), index=False)
    return paths
