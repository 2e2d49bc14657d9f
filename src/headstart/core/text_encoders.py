"""A model's text encoder, which its file names but never holds."""

from dataclasses import replace

from headstart.core.saving import Fitted
from headstart.encoding.encoders.prose import Text
from headstart.encoding.schema import Schema
from headstart.encoding.text.embedding import Embedder, Embedding, TextEncoder
from headstart.errors import InputError, mention


def embeddings_of(schema: Schema) -> dict[str, Embedding]:
    """By column. They all share one encoder."""
    texts = (encoder for encoder in schema.encoders if isinstance(encoder, Text))
    return {text.name: text.embedding for text in texts if text.embedding is not None}


def reconnect(fitted: Fitted, given: TextEncoder | None) -> tuple[Fitted, dict[str, object]]:
    """A state read from a file, with its text encoder, and the setting that names that encoder."""
    if not (embeddings := embeddings_of(fitted.schema)):
        if given is not None:
            advice = "so leave out " + mention("text_encoder", in_python="text_encoder=") + "."
            raise InputError(
                "It was fitted without a text encoder, " + advice, setting="text_encoder"
            )
        return fitted, {}
    source = next(iter(embeddings.values())).name if given is None else given
    if source is None:
        raise InputError(
            "Its text encoder was a function, which a file cannot hold. Pass the same one, as in "
            + mention("text_encoder", "NAME", "hs.load(path, text_encoder=...)")
            + ".",
            setting="text_encoder",
        )
    embedder = Embedder(source)
    encoders = [
        replace(each, embedding=embeddings[each.name].using(embedder))
        if isinstance(each, Text) and each.name in embeddings
        else each
        for each in fitted.schema.encoders
    ]
    schema = replace(fitted.schema, encoders=encoders)
    return replace(fitted, schema=schema), {"text_encoder": embedder.source}
