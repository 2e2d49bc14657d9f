"""Mean few-shot log loss of hierarchical naive Bayes beside its baselines.

python benchmarks/naive_bayes.py [--tables NAME ...] [--folder DIR]
"""

from functools import partial

from accuracy import Headstart, build_parser, load_tables, markdown
from protocol import evaluate

import headstart as hs

METHODS = {
    "hierarchical": hs.HierarchicalNaiveBayes,
    "clustered": partial(hs.HierarchicalNaiveBayes, clustered=True),
    "target-only": partial(hs.TargetOnly, model="naive-bayes"),
    "pooled": partial(hs.Pooled, model="naive-bayes"),
    "target-only logistic": hs.TargetOnly,
}

if __name__ == "__main__":
    rows = {
        name: {
            title: f"{evaluate(partial(Headstart, method), table).few_shot_loss:.3f}"
            for title, method in METHODS.items()
        }
        for name, table in load_tables(build_parser(__doc__).parse_args()).items()
    }
    print(markdown(rows))
