"""Fit on 40 simulated customers, then predict for 20 new ones from a few labels each."""

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import headstart as hs

rng = np.random.default_rng(0)
customer = np.repeat(np.arange(60), 40)
price = rng.normal(50, 10, len(customer))
channel = rng.choice(["email", "phone", "shop"], len(customer))
keenness, thrift = rng.normal(0, 1.5, 60), rng.normal(0.12, 0.06, 60)
appeal = keenness[customer] - thrift[customer] * (price - 50) + (channel == "shop")
X = pd.DataFrame({"customer": customer, "price": price, "channel": channel})
y = pd.Series(np.where(appeal + rng.logistic(size=len(X)) > 0, "yes", "no"))

new, visit = X.customer >= 40, X.groupby("customer").cumcount()
query = new & (visit >= 16)

print("Log loss for new simulated customers (lower is better)")
print("labels  learned prior  own labels alone")
for shots in (0, 2, 4, 8, 16):
    labelled, losses = new & (visit < shots), []
    for method in (hs.LearnedPriorLogistic, hs.TargetOnly):
        model = method(task="customer").fit(X[~new], y[~new])
        model.adapt(X[labelled], y[labelled])
        losses.append(log_loss(y[query], model.predict_proba(X[query])))
    print(f"{shots:6}  {losses[0]:13.3f}  {losses[1]:16.3f}")
