"""Learn the prior again, vet it, and publish it while others go on reading and writing."""

from headstart.compute import serial_blas
from headstart.core.upkeep import vetting
from headstart.core.upkeep.learning import Method, refit
from headstart.core.upkeep.translating import MisfitError, Translation
from headstart.errors import in_context
from headstart.storage.repository import Repository

_TRIES = 3  # rows that arrive meanwhile may need a state that has learned from them


def refresh(method: Method, repository: Repository, force: bool) -> None:
    required = set[str]()
    with repository.refreshing():
        for tries_left in reversed(range(_TRIES)):
            sample = repository.sample(required)
            if len(sample.batch) and not force:
                vetting.require_enough_rows(sample, repository)
            learned = refit(method, sample)
            if not force:
                with serial_blas():
                    vetting.require_no_worse(method, sample, learned.state)
            try:
                return repository.publish(learned, Translation(sample.batch, learned.state))
            except MisfitError as error:
                if not tries_left:
                    raise in_context(error) from None  # a copy, which names no tasks
                required.update(error.tasks)
