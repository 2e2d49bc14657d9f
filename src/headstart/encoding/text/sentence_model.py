"""A pretrained sentence encoder in ONNX format, from the Hugging Face Hub or from a folder."""

import json
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from headstart.compute import Array
from headstart.errors import InputError, listing
from headstart.progress import steps

_LIBRARIES = "onnxruntime", "tokenizers", "huggingface_hub"
_NETWORKS = "onnx/model.onnx", "model.onnx"
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_MOST_TOKENS = 256  # where sentence-transformers cuts a text for its small models
_BATCH_TOKENS = 2048  # bounds the memory of one pass
# From (texts, tokens, width). Vectors get length 1, so the root of the length changes nothing.
_POOLS: dict[str, Callable[[Array], Array]] = {
    "cls": lambda tokens: tokens[:, 0],
    "lasttoken": lambda tokens: tokens[:, -1],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens: tokens.mean(axis=1),
    "weightedmean": lambda tokens: np.average(tokens, 1, np.arange(tokens.shape[1]) + 1),
}
_FLAGGED_MODES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "weightedmean_tokens": "weightedmean",
}


class SentenceModel:
    """Pools each text's token vectors as the model's pooling file says, or else by their mean."""

    def __init__(self, name: str) -> None:
        if lacking := [library for library in _LIBRARIES if find_spec(library) is None]:
            raise InputError(
                f"The text encoder {name!r} needs {listing(lacking)}. Install headstart "
                "with its text extra: pip install '.[text]' in its source folder.",
                setting="text_encoder",
                value=name,
            )
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        try:
            folder = Path(name) if Path(name).is_absolute() else downloaded(name) or _download(name)
            networks = [folder / each for each in _NETWORKS if (folder / each).is_file()]
            if not networks or not (folder / _TOKENIZER).is_file():
                raise FileNotFoundError(f"it lacks {_TOKENIZER}, or both of {listing(_NETWORKS)}")
            tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
            tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(
                networks[0], providers=["CPUExecutionProvider"]
            )
            self._pool = _POOLS[_pooling_mode(folder / _POOLING)]
        except Exception as error:  # these libraries' errors have no narrower base
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The text encoder {name!r} cannot be opened: {cause.rstrip('.')}. Give the name "
                "or the folder of a sentence encoder in ONNX format.",
                setting="text_encoder",
                value=name,
            ) from error

    def __call__(self, texts: list[str]) -> Array:
        """Texts of one length go together, so that no padding makes one depend on another."""
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        lengths = np.array([len(ids) for ids in tokens])
        batches = []
        for length in np.unique(lengths):
            alike, size = np.flatnonzero(lengths == length), _BATCH_TOKENS // max(length, 1)
            batches += np.split(alike, range(size, len(alike), size))
        vectors = []
        with steps("Embedding", len(batches)) as advance:
            for batch in batches:
                vectors.append(self._run(np.array([tokens[at] for at in batch], np.int64)))
                advance()
        return np.concatenate(vectors)[np.argsort(np.concatenate(batches))]

    def _run(self, ids: Array) -> Array:
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs = {each.name: known.get(each.name, 0 * ids) for each in self._session.get_inputs()}
        vectors = self._session.run(None, inputs)[0]
        if vectors.ndim == 3:
            vectors = self._pool(vectors)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _pooling_mode(file: Path) -> str:
    """sentence-transformers names the mode, or has a flag for each. The name overrides flags."""
    settings = json.loads(file.read_bytes()) if file.exists() else {}
    prefix = "pooling_mode_"
    flags = {key.removeprefix(prefix): on for key, on in settings.items() if key.startswith(prefix)}
    flagged = [_FLAGGED_MODES.get(flag, flag) for flag, on in flags.items() if on]
    named = settings.get("pooling_mode") or flagged or ([] if "mean_tokens" in flags else "mean")
    modes = [named.lower()] if isinstance(named, str) else named
    if len(modes) != 1 or modes[0] not in _POOLS:
        raise ValueError(
            f"{_POOLING} asks for {listing(modes) or 'no'} pooling, but it must be just one of "
            f"{listing(_POOLS)}"
        )
    return modes[0]


def downloaded(name: str) -> Path | None:
    """The folder of an earlier download. It spares the network, and outlasts changes on the Hub."""
    from huggingface_hub import try_to_load_from_cache

    tokenizer, *networks = (try_to_load_from_cache(name, each) for each in (_TOKENIZER, *_NETWORKS))
    whole = isinstance(tokenizer, str) and any(isinstance(each, str) for each in networks)
    return Path(str(tokenizer)).parent if whole else None


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=[*_NETWORKS, _TOKENIZER, _POOLING]))
