"""Texts as the vectors of the user's `text_encoder`, and a check that it is the same one."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from headstart.compute import Array
from headstart.encoding.cells.texts import Texts
from headstart.encoding.text.directions import Centring
from headstart.encoding.text.sentence_model import SentenceModel
from headstart.errors import InputError, counted, setting_error
from headstart.records import Record, Sizes, require, stored, unsaved

TextEncoder = Callable[[list[str]], Any] | str | os.PathLike[str]

_PROBES = 3
_TOLERANCE = 0.05  # of the vectors' spread: above other hardware's rounding, below another model


class Embedder:
    """Runs a text encoder, and vets what it gives. `source` is a function, name or full path."""

    def __init__(self, source: TextEncoder) -> None:
        if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_folder(source)):
            source = str(Path(source).expanduser().absolute())
        if not (callable(source) or (isinstance(source, str) and source)):
            raise setting_error(
                "text_encoder",
                "must be a function from a list of texts to an array, or a model's "
                f"name or folder, not {source!r}.",
                source,
            )
        self.source: Callable[[list[str]], Any] | str = source
        self._known: dict[str, Array] | None = None
        self._lock = threading.Lock()  # the user's function may not expect threads

    def __reduce__(self) -> tuple[Any, ...]:
        return Embedder, (self.source,)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def name(self) -> str | None:
        return self.source if isinstance(self.source, str) else None

    def remember(self, wanted: bool = True) -> None:
        """Keep every vector from now on, for work that meets the same texts again."""
        self._known = {} if wanted else None

    def __call__(self, texts: Sequence[str]) -> Array:
        """A row for each text. The encoder gets them sorted, whatever order the table had."""
        with self._lock:
            known = {} if self._known is None else self._known
            if new := sorted(set(texts).difference(known)):
                known.update(zip(new, _vetted(self._function(new.copy()), new), strict=True))
            vectors = [known[text] for text in texts]
        if len(lengths := {len(vector) for vector in vectors}) > 1:
            raise InputError(
                f"The text encoder gives vectors of several lengths: {sorted(lengths)}.",
                setting="text_encoder",
            )
        return np.array(vectors)

    @cached_property
    def _function(self) -> Callable[[list[str]], Any]:
        return SentenceModel(self.source) if isinstance(self.source, str) else self.source


@contextmanager
def embedding_once(text_encoder: TextEncoder | None) -> Iterator[Embedder | None]:
    """An embedder that runs each text only once inside the block, and keeps none after it."""
    if text_encoder is None:
        yield None
        return
    (embedder := Embedder(text_encoder)).remember()
    try:
        yield embedder
    finally:
        embedder.remember(False)


@dataclass(frozen=True)
class Embedding(Record):
    """A file holds the encoder's `name`, if it has one, and what it gave for a few `probes`."""

    name: str | None = stored("name")
    centring: Centring = stored("centring")
    probes: list[str] = stored("probes")
    expected: Array = stored("expected", None, "length", dtype=np.float32, least=-1e7, below=1e7)
    embedder: Embedder | None = unsaved()

    def check(self, sizes: Sizes) -> None:
        require(self.expected.size and len(self.probes) == len(self.expected), "embedding")

    @classmethod
    def learn(cls, embedder: Embedder, texts: Texts, copies: Array) -> Self:
        """`texts` are sorted. The commonest are the probes, as they say least of any one task."""
        vectors = embedder(texts.distinct.tolist())
        centring, probes = (
            Centring.of(vectors, copies),
            np.argsort(-copies, kind="stable")[:_PROBES],
        )
        expected = centring.apply(vectors[probes])
        return cls(embedder.name, centring, texts.distinct[probes].tolist(), expected, embedder)

    @property
    def width(self) -> int:
        return len(self.centring.mean)

    def using(self, embedder: Embedder) -> Self:
        """With the encoder found again, if it gives what it gave at `fit`."""
        found = replace(self, name=embedder.name, embedder=embedder)
        gaps = found._centred(self.probes) - self.expected
        if np.linalg.norm(gaps, axis=1).max() > _TOLERANCE:
            raise InputError(
                f"The text encoder gives other vectors than at fit. {self._advice}",
                setting="text_encoder",
            )
        return found

    def encode(self, texts: Texts) -> Array:
        padded = np.full((len(texts.distinct) + 1, self.width), np.nan, np.float32)
        if len(texts.distinct):
            padded[:-1] = self._centred(texts.distinct.tolist())
        return padded[texts.codes]

    def _centred(self, texts: list[str]) -> Array:
        assert self.embedder is not None  # loading finds it, or fails
        if (vectors := self.embedder(texts)).shape[1] != self.width:
            raise InputError(
                f"The text encoder gives other vectors than at fit: {vectors.shape[1]:,} numbers "
                f"for a text, not {self.width:,}. {self._advice}",
                setting="text_encoder",
            )
        return self.centring.apply(vectors)

    @property
    def _advice(self) -> str:
        return f"Give the one that fit had{f', {self.name!r}' if self.name else ''}, or fit again."


def _is_folder(text: str) -> bool:
    """No model's name starts as a path does."""
    return text.startswith((".", "~", "/")) or (bool(text) and os.path.isdir(text))  # noqa: PTH112


def _vetted(result: Any, texts: list[str]) -> Array:
    try:
        with np.errstate(over="ignore"):
            vectors = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
            vectors = vectors.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The text encoder must return an array of numbers ({error}).", setting="text_encoder"
        ) from error
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
        raise InputError(
            f"The text encoder must return a row of numbers for each text, but for "
            f"{counted(len(texts), 'text')} its array has the shape {vectors.shape}.",
            setting="text_encoder",
        )
    if (bad := ~np.isfinite(vectors).all(axis=1)).any():
        text = texts[int(np.argmax(bad))]
        raise InputError(
            f"The text encoder gave a number that is not finite for {text[:80]!r}.",
            setting="text_encoder",
            value=text,
        )
    return vectors
