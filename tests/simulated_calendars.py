"""Changes to the answers in the simulator's calendar files, made before any reading."""

import re

import numpy as np


def _parts(path):
    """The file's text, with the owner's answers at the odd positions."""
    text = path.read_bytes().decode().replace("\r\n ", "")
    after = rf"(?=;ROLE=REQ-PARTICIPANT:mailto:{path.stem}@)"
    return re.split(rf"(?<=PARTSTAT=)(ACCEPTED|DECLINED){after}", text)


def set_answers(path, answer):
    parts = _parts(path)
    parts[1::2] = [answer] * len(parts[1::2])
    path.write_bytes("".join(parts).encode())


def shuffle_answers(paths, seed):
    """Deal out these files' answers again, across all of them."""
    files = {path: _parts(path) for path in paths}
    answers = [answer for parts in files.values() for answer in parts[1::2]]
    dealt = iter(np.random.default_rng(seed).permutation(answers))
    for path, parts in files.items():
        parts[1::2] = [next(dealt) for _ in parts[1::2]]
        path.write_bytes("".join(parts).encode())
