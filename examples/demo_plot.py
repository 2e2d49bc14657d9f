"""Draw the README's plot: learning curves on simulated meeting requests."""

import headstart as hs

meetings = hs.datasets.make_meetings()
X, y = meetings.drop(columns=["group", "accepted"]), meetings["accepted"]
methods = [hs.TransferClassifier("person", effort="medium"), "learned-prior"]
result = hs.evaluate(X, y, "person", methods=methods, folds=3, draws=5, n_jobs=-1)
result.plot().savefig("demo.png", dpi=110)
print(result)
