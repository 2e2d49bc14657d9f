"""A fitted estimator's state, and its way into and out of a model file."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

import headstart
from headstart.compute import Array
from headstart.core.checks import check_classes, check_schema, check_tasks
from headstart.core.contracts import Prior
from headstart.encoding.batch import Batch
from headstart.encoding.schema import Schema
from headstart.errors import InputError
from headstart.methods.registry import METHODS, estimator_class, method_name
from headstart.storage.archive import MALFORMED, damaged, read_archive, write_archive
from headstart.storage.memory import TaskStore
from headstart.storage.records import from_tree, to_tree

if TYPE_CHECKING:
    from headstart.core.estimator import FewShotClassifier


class Fitted(NamedTuple):
    """All that `fit` sets, in one attribute, so that a failed call changes nothing."""

    schema: Schema
    classes: Array
    label: str | None
    named: bool
    prior: Prior
    store: TaskStore


def save(model: "FewShotClassifier", state: Fitted, path: str | os.PathLike[str]) -> None:
    content = {
        "method": method_name(model),
        "settings": {name: _pack(value) for name, value in model.get_params().items()},
        "schema": to_tree(state.schema),
        "classes": state.classes,
        "label": state.label,
        "named": state.named,
        "prior_tag": state.prior.tag,
        "prior": to_tree(state.prior),
        "tasks": to_tree(state.store.everything()),
    }
    write_archive(path, content, headstart.__version__)


def load(path: str | os.PathLike[str]) -> "FewShotClassifier":
    """Open a model written by `save`. Nothing in the file is ever run as code."""
    content = read_archive(path)
    if isinstance(method := content.get("method"), str) and method not in METHODS:
        raise InputError(f"{os.fspath(path)} needs a newer release: {method!r} is unknown here.")
    try:
        settings = {name: _unpack(value) for name, value in content["settings"].items()}
        model = estimator_class(content["method"])(**settings)
        check_schema(schema := from_tree(content["schema"], Schema))
        check_classes(classes := from_tree(content["classes"], Array))
        check_tasks(tasks := from_tree(content["tasks"], Batch), schema.columns, len(classes))
        prior = from_tree(content["prior"], Prior.by_tag[content["prior_tag"]])
        prior.check(schema.columns, len(classes))
        label, named = from_tree(content["label"], str | None), from_tree(content["named"], bool)
        model._fitted = Fitted(schema, classes, label, named, prior, TaskStore(tasks))
    except MALFORMED as error:
        raise damaged(path, error) from error
    return model


def _pack(setting: Any) -> Any:
    """JSON would turn a dict's keys into text and a tuple into a list."""
    if isinstance(setting, np.random.RandomState):
        return None
    if isinstance(setting, Mapping):
        return {"pairs": [[_pack(key), _pack(value)] for key, value in setting.items()]}
    if isinstance(setting, tuple):
        return {"tuple": [_pack(item) for item in setting]}
    return [_pack(item) for item in setting] if pd.api.types.is_list_like(setting) else setting


def _unpack(packed: Any) -> Any:
    if isinstance(packed, list):
        return [_unpack(item) for item in packed]
    if not isinstance(packed, dict):
        return packed
    return tuple(_unpack(packed["tuple"])) if "tuple" in packed else dict(_unpack(packed["pairs"]))
