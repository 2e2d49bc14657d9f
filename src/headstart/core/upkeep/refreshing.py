"""Learn the prior again, vet it, and publish it while others go on reading and writing."""

from dataclasses import replace

from headstart.compute import serial_blas
from headstart.core.saving import Fitted
from headstart.core.upkeep import vetting
from headstart.core.upkeep.learning import Method, refit
from headstart.core.upkeep.translating import Adoption, MisfitError, Translation
from headstart.data.batch import Batch
from headstart.data.vocabulary import Vocabulary
from headstart.errors import in_context, listing, setting_error
from headstart.storage.repository import Repository, in_memory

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


def adopt(repository: Repository, state: Fitted, sources: Batch) -> None:
    """Publish a prior that was learned elsewhere. Nothing vets it, since it may be a roll-back."""
    translate = Adoption(sources.where(sources.rows.learned), state)
    with repository.refreshing():
        sample, vocabulary = repository.sample(()), Vocabulary()
        _require_same_roles(sample.state, state)
        # The model keeps its own names for the label and the weights, by which files are read.
        outcome = replace(state.outcome, name=sample.state.outcome.name)
        state = replace(state, outcome=outcome, weight_name=sample.state.weight_name)
        try:
            held = translate(sample, vocabulary) if len(sample.batch) else sources.span(slice(0, 0))
            repository.publish(in_memory(state, held, vocabulary), translate)
        except MisfitError as error:
            raise in_context(error) from None


def _require_same_roles(old: Fitted, new: Fitted) -> None:
    for role in ("task", "key", "order", "roles"):
        if (ours := getattr(old.schema, role)) != (theirs := getattr(new.schema, role)):
            problem = f"must have the same {role} as this model, which is {ours!r}, not {theirs!r}."
            raise setting_error("prior", problem)
    if lacking := [name for name in new.schema.needed if not old.schema.keeps(name)]:
        raise setting_error(
            "prior", f"needs columns that this model has not kept: {listing(lacking)}."
        )
