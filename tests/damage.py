"""Random damage to a model file's content."""

import copy
from contextlib import suppress

import numpy as np

import headstart as hs
from headstart.storage.archive import write_archive

ODD_VALUES = [None, True, -1, 0, 1, 7, 10**12, 10**30, 0.5, np.nan, np.inf, "", "category", [], {}]


def places(node):
    """Each container in the tree, with each of its keys."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def pick(options, rng):
    return options[rng.integers(len(options))]


def damaged_array(array, rng):
    options = [array[:0], array[:-1], array[::-1], array[None], array.T, array[..., :-1]]
    options += [np.concatenate([array, array]), np.zeros_like(array), np.array(1.0)]
    if array.dtype != object:
        options += [array.astype(kind) for kind in (bool, np.float16, np.int8, np.uint64, ">f8")]
    if not array.size or rng.random() < 0.5:
        return pick(options, rng)
    odd = [-2, -1, 0, 5, 10**9] + [np.nan, np.inf, 1e300] * (array.dtype.kind == "f")
    array.flat[rng.integers(array.size)] = np.array(pick(odd, rng)).astype(array.dtype)
    return array


def damage(content, rng):
    everywhere = list(places(content))
    arrays = [(node, key) for node, key in everywhere if isinstance(node[key], np.ndarray)]
    if rng.random() < 0.6:
        node, key = pick(arrays, rng)
        with np.errstate(all="ignore"):
            node[key] = damaged_array(node[key], rng)
        return key
    node, key = pick(everywhere, rng)
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = pick(ODD_VALUES, rng)
    return key


def survive(content, path, trials, X, answers):
    write_archive(path, content, "test")
    assert np.isfinite(answers(hs.load(path), X)).all()
    for seed in trials:
        changed = copy.deepcopy(content)
        key = damage(changed, np.random.default_rng(seed))
        write_archive(path, changed, "test")
        try:
            with suppress(hs.InputError):
                assert len(answers(hs.load(path), X)) == len(X)
        except Exception as error:
            error.add_note(f"seed {seed} changed {key!r}")
            raise
