"""Effective draws per second: our slice sampler beside NumPyro's NUTS, on the same posterior.

    taskset -c 0 python benchmarks/sampler.py

Both sample the collapsed model of `HierarchicalNaiveBayes` on the simulated meetings. Compilation
is excluded for both. Our time is the whole `fit`. Effective size is that of the worst parameter, by
the same estimator.
"""

from time import perf_counter

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

import headstart as hs
from headstart.methods.naive_bayes.diagnostics import effective_size

CHAINS, DRAWS = 4, 500


def model(blocks: dict[int, np.ndarray], concentration: float, spread: float) -> None:
    """Blocks with the same number of levels are stacked, so that JAX can vectorise them."""
    for levels, counts in blocks.items():
        with numpyro.plate(f"blocks{levels}", counts.shape[1]):
            mean = numpyro.sample(f"m{levels}", dist.Dirichlet(np.ones(levels)))
            log_alpha = numpyro.sample(f"a{levels}", dist.Normal(np.log(concentration), spread))
            mass = mean * jax.numpy.exp(log_alpha)[:, None]
            with numpyro.plate(f"tasks{levels}", len(counts)):
                likelihood = dist.DirichletMultinomial(mass, counts.sum(axis=2))
                numpyro.sample(f"counts{levels}", likelihood, obs=counts)


if __name__ == "__main__":
    meetings = hs.datasets.make_meetings()
    X, y = meetings.drop(columns=["group", "accepted"]), meetings["accepted"]
    ours = hs.HierarchicalNaiveBayes("person", chains=CHAINS, draws=DRAWS, random_state=0).fit(X, y)
    started = perf_counter()
    ours.fit(X, y)
    seconds, effective = perf_counter() - started, ours.diagnostics_["effective_size"].min()
    print(f"headstart: {effective:.0f} effective draws in {seconds:.2f} s")

    cells = ours._state.prior.cells
    parts = np.hsplit(cells.counts(ours._store.scan()), cells.edges[1:-1])
    widths = sorted({part.shape[1] for part in parts})
    blocks = {n: np.stack([part for part in parts if part.shape[1] == n], axis=1) for n in widths}
    sampler = NUTS(lambda: model(blocks, ours.concentration, ours.concentration_spread))
    run = MCMC(sampler, num_warmup=300, num_samples=DRAWS, progress_bar=False)

    @jax.jit
    def chain(key: jax.Array) -> dict[str, jax.Array]:
        run.run(key)
        return run.get_samples()

    compiled = chain.lower(jax.random.key(0)).compile()
    started = perf_counter()
    chains = [jax.block_until_ready(compiled(jax.random.key(seed))) for seed in range(CHAINS)]
    their_seconds = perf_counter() - started
    draws = [
        np.hstack([(np.log(v) if k[0] == "m" else v).reshape(DRAWS, -1) for k, v in each.items()])
        for each in chains
    ]
    theirs = effective_size(np.array(draws, float)).min()
    print(f"NumPyro: {theirs:.0f} effective draws in {their_seconds:.2f} s")
    print(f"ratio: {effective / seconds / (theirs / their_seconds):.1f}")
