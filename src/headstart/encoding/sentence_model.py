"""A pretrained sentence encoder in ONNX format, from the Hugging Face Hub or from a folder."""

import json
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


class SentenceModel:
    """Gives each text the mean of its tokens' vectors, or the first if the model says so."""

    def __init__(self, name: str) -> None:
        if lacking := [library for library in _LIBRARIES if find_spec(library) is None]:
            raise InputError(
                f"The text encoder {name!r} needs {listing(lacking)}. "
                "Install headstart with its text extra: pip install '.[text]' in its source folder."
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
            pooling = (
                json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).exists() else {}
            )
        except Exception as error:  # these libraries' errors have no narrower base
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The text encoder {name!r} cannot be opened: {cause.rstrip('.')}. Give the name "
                "or the folder of a sentence encoder in ONNX format."
            ) from error
        self._first_token = bool(pooling.get("pooling_mode_cls_token"))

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
            vectors = vectors[:, 0] if self._first_token else vectors.mean(axis=1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def downloaded(name: str) -> Path | None:
    """The folder of an earlier download. It spares the network, and outlasts changes on the Hub."""
    from huggingface_hub import try_to_load_from_cache

    tokenizer, *networks = (try_to_load_from_cache(name, each) for each in (_TOKENIZER, *_NETWORKS))
    whole = isinstance(tokenizer, str) and any(isinstance(each, str) for each in networks)
    return Path(str(tokenizer)).parent if whole else None


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=[*_NETWORKS, _TOKENIZER, _POOLING]))
