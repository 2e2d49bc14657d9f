"""Fit simulated ratings of many items, and rank a large catalogue, beside myFM in the same run.

python benchmarks/items.py [--ratings N] [--items N] [--candidates N]

Each side runs alone in a fresh process, on one thread, from frames in to results out. Memory is
that process's peak resident size, with the table in it.
"""

import resource
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter
from timeit import repeat

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

RANK, ITERATIONS = 8, 200
RATINGS_PER_PERSON = 100
GENRES = 12
BEST = 10

Ranker = Callable[[str, pd.DataFrame], pd.DataFrame]


def simulate(ratings: int, items: int, candidates: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Ratings from 1 to 5, and a catalogue whose rows beyond `items` nobody has rated."""
    rng, count = np.random.default_rng(0), max(items, candidates)
    genre, year = rng.integers(GENRES, size=count), rng.integers(1950, 2025, count)
    factors = (rng.normal(size=(GENRES, RANK))[genre] + rng.normal(size=(count, RANK))) / 2**0.5
    quality = rng.normal(0, 0.4, count) - (year - 1990) / 150
    names = {"item": np.char.add("i", np.arange(count).astype(str))}
    catalogue = pd.DataFrame(names | {"genre": np.char.add("g", genre.astype(str)), "year": year})
    people = max(ratings // RATINGS_PER_PERSON, 2)
    tastes, leniency = rng.normal(0, 0.2, (people, RANK)), rng.normal(0, 0.4, people)
    popularity = 1 / (np.arange(items) + items / 100)
    person = rng.integers(people, size=ratings)
    item = rng.choice(items, ratings, p=popularity / popularity.sum())
    liking = np.einsum("nk,nk->n", tastes[person], factors[item]) + leniency[person] + quality[item]
    stars = np.rint(3.4 + liking + rng.normal(0, 0.6, ratings)).clip(1, 5)
    table = catalogue.take(item).assign(person=np.char.add("p", person.astype(str)), y=stars)
    return table.reset_index(drop=True), catalogue[:candidates]


def fit_headstart(table: pd.DataFrame) -> Ranker:
    import headstart as hs

    model = hs.TransferRegressor("person", random_state=0, n_jobs=1)
    model.fit(table.drop(columns="y"), table["y"])
    return lambda person, catalogue: model.rank(person, catalogue, BEST)


def fit_myfm(table: pd.DataFrame) -> Ranker:
    import myfm
    from scipy import sparse
    from sklearn.preprocessing import OneHotEncoder

    columns, years = ["person", "item", "genre"], table["year"]
    encoder = OneHotEncoder(handle_unknown="ignore").fit(table[columns])

    def design(rows: pd.DataFrame) -> sparse.csr_matrix:
        year = (rows[["year"]].to_numpy() - years.mean()) / years.std()
        return sparse.hstack([encoder.transform(rows[columns]), year], format="csr")

    groups = [*map(len, encoder.categories_), 1]
    model = myfm.MyFMRegressor(rank=RANK, random_seed=0)
    model.fit(design(table), table["y"].to_numpy(), n_iter=ITERATIONS, group_shapes=groups)

    def rank(person: str, catalogue: pd.DataFrame) -> pd.DataFrame:
        scores = model.predict(design(catalogue.assign(person=person)))
        return catalogue.assign(score=scores).nlargest(BEST, "score")

    return rank


def measure(fit: Callable[[pd.DataFrame], Ranker], sizes: Namespace) -> dict[str, float]:
    """A small fit comes first, so that neither side pays for loading or compiling."""
    small = simulate(3000, 100, 100)
    fit(small[0])("p0", small[1])
    table, catalogue = simulate(sizes.ratings, sizes.items, sizes.candidates)
    with threadpool_limits(1):
        started = perf_counter()
        rank = fit(table)
        fitting = perf_counter() - started
        ranking = min(repeat(lambda: rank("p0", catalogue), number=1, repeat=3))
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return {"fit (s)": fitting, "peak memory (GB)": peak, "rank (s)": ranking}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    for name, default in (("ratings", 1_000_000), ("items", 20_000), ("candidates", 100_000)):
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N")
    options, figures = parser.parse_args(), {}
    for name, method in (("headstart", fit_headstart), ("myFM", fit_myfm)):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            figures[name] = process.submit(measure, method, options).result()
    results = pd.DataFrame(figures)
    print(results.assign(ratio=results["headstart"] / results["myFM"]).round(2))
