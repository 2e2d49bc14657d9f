"""Made-up addresses for simulated people, and subjects for their meetings."""

from collections.abc import Iterator
from itertools import count, product

import numpy as np

from headstart.datasets.invitations import Request
from headstart.datasets.people import Person, Project

DOMAIN = "example.org"  # reserved for examples, so that no address is anyone's

_GIVEN = (
    "ann ben carla dev elif femi greta hugo ines jun kofi lena marco nadia omar priya quinn rosa "
    "sami tara uma viktor wen ximena yusuf zoe"
)
_FAMILY = (
    "abara berg costa diaz endo farah gill haas ito jones kim lund mehta novak okoye park qureshi "
    "rossi silva tran usman vega walsh xu young zhang"
)
_PROJECTS = "Atlas Beacon Cedar Delta Ember Falcon Granite Harbour Iris Juniper Kestrel Lantern"
# What inviters call a meeting, from the least urgent to the most.
_OCCASIONS = [
    ("coffee chat", "ideas"),
    ("catch-up", "update"),
    ("planning", "working session"),
    ("review", "decision"),
    ("deadline", "blocker"),
]


def owner_addresses() -> Iterator[str]:
    return (f"{name}{n if n > 1 else ''}@{DOMAIN}" for n in count(1) for name in _GIVEN.split())


def contact_addresses(rng: np.random.Generator) -> Iterator[str]:
    names = [f"{given}.{family}" for given, family in product(_GIVEN.split(), _FAMILY.split())]
    rng.shuffle(names)
    return (f"{name}{n if n > 1 else ''}@{DOMAIN}" for n in count(1) for name in names)


def name_of(address: str) -> str:
    return address.partition("@")[0].replace(".", " ").title()


def project_name(person: Person, project: Project) -> str:
    names = _PROJECTS.split()
    return names[person.projects.index(project) % len(names)]


def subject_of(rng: np.random.Generator, person: Person, request: Request) -> str:
    """It names the project and hints at the urgency. How much the project matters is not said."""
    projects = [request.inviter.project, *person.projects]
    topic = next((p for p in projects if p.importance == request.topic_importance), projects[0])
    occasions = _OCCASIONS[request.urgency]
    return f"{project_name(person, topic)} {occasions[rng.integers(len(occasions))]}"
