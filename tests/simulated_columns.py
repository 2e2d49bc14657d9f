"""A simulated table with an id, tags, text and vectors."""

import zlib

import numpy as np
import pandas as pd

WORDS = [f"w{n}" for n in range(40)]
TAGS = [f"tag{n:02}" for n in range(70)]


def films(rows=240, tasks=8, seed=0):
    """The label follows the tag "Horror"."""
    rng = np.random.default_rng(seed)
    horror = rng.random(rows) < 0.4
    X = pd.DataFrame(
        {
            "person": [f"p{n % tasks}" for n in range(rows)],
            "movieId": rng.integers(30, size=rows),
            "genres": ["|".join([*rng.choice(TAGS, 3), *["Horror"] * int(is_)]) for is_ in horror],
            "plot": [" ".join(rng.choice(WORDS, rng.integers(4, 12))) for _ in range(rows)],
            "place": list(rng.normal(size=(rows, 2)).round(3)),
            "poster": list(rng.normal(size=(rows, 20))),
        }
    )
    return X, pd.Series(rng.random(rows) < np.where(horror, 0.85, 0.15), name="liked").astype(int)


def hashed_words(texts):
    """A text encoder that needs no download."""
    vectors = np.zeros((len(texts), 12))
    for row, text in enumerate(texts):
        for word in text.split():
            vectors[row, zlib.crc32(word.encode()) % 12] += 1
    return vectors
