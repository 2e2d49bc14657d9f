"""The content of older model files, rewritten as the current format has it.

Each step works on plain trees, so it never changes when the classes do.
"""

from typing import Any

import numpy as np

from headstart.compute import Array
from headstart.storage.migrations.decoding import Tree, decoded


def migrate(content: Tree, version: int) -> Tree:
    for step in (_from_format_1, _from_format_2)[version - 1 :]:
        content = step(content)
    return content


def _from_format_2(content: Tree) -> Tree:
    """Such a prior knows no edges, errors or largest label, and gets them at `refresh`."""
    model, tasks = content["model"], content["tasks"]
    content["observations"] = decoded(model["schema"], tasks["values"], tasks["new_levels"])
    if model["outcome"]["tag"] == "numbers":
        model["outcome"]["likelihood"] = content["settings"]["likelihood"]
    for encoder in model["schema"]["encoders"]:
        encoder |= {"seasons": []} if encoder["tag"] == "date" else {}
    model["source_rows"], prior = 0, model["prior"]
    if prior["tag"] not in ("transfer", "pooled-numbers"):
        return content
    for holder in (prior, *prior["stages"]):
        if (likelihood := holder.get("likelihood", {})).get("tag") == "warped normal":
            smallest = 0.0 if model["outcome"]["never_negative"] else -1.0
            likelihood |= {"smallest": smallest, "largest": 1e50}
            if "logged" in (warp := likelihood["warp"]):
                warp["power"] = 0.0 if warp["logged"] else 0.5
    prior |= _sorted_stages(prior.pop("stages")) | {"edges": None, "copied": False}
    prior["error_covariance"] = None
    return content


def _sorted_stages(stages: list[Tree]) -> Tree:
    """Format 2 kept all parts of a prior in one list."""
    lone = {
        "random effects": "population",
        "guard": "guard",
        "changes": "changes",
        "uncertainty": "standard_errors",
    }
    listed = dict.fromkeys(["correction", "calibration"], "adjustments") | dict.fromkeys(
        ["drift", "own curves", "new levels", "open columns", "own shapes"], "effects"
    )
    parts: Tree = dict.fromkeys(lone.values()) | {"mean": [], "effects": [], "adjustments": []}
    for stage in stages:
        if stage["tag"] in lone:
            parts[lone[stage["tag"]]] = stage
        else:
            parts[listed.get(stage["tag"], "mean")].append(stage)
        if stage["tag"] == "drift":  # a rough level, a smooth one, and rough slopes
            rough, rough_rate, smooth, smooth_rate, slope_rate = stage["parameters"]
            stage["kernel"] = {
                "shapes": np.array([0, 1, 0]),
                "loadings": np.array([0, 0, 1]),
                "variances": np.array([rough, smooth, 1.0]),
                "rates": np.array([rough_rate, smooth_rate, slope_rate]),
            }
            stage |= {"seasons": np.zeros(0, int), "phases": np.zeros(0, int), "latest": 0.0}
        if stage["tag"] == "own curves":  # its offset now stands in the linear intercept
            weights = parts["mean"][0]["weights"]
            first = np.eye(1, weights.shape[1])
            parts["mean"][0]["weights"] = weights + np.outer(stage["offset"], first)
    return parts


def _from_format_1(old: Tree) -> Tree:
    """No weights, and no terms for new levels: such a model predicts as before until `refresh`."""
    schema, tasks, classes = old["schema"], old["tasks"], old["classes"]
    prior, tag = old["prior"], old["prior_tag"]
    if tag == "transfer":
        prior = _transfer(prior, len(classes))
    elif tag == "logistic":
        prior["new_levels"] = None
    elif tag == "naive-bayes":
        for feature in prior["cells"]["features"]:
            feature["empty"] = np.zeros(0, np.int64)
    elif tag == "pooled-logistic":
        prior["base"] |= {"tag": "logistic", "new_levels": None}
        prior["sources"] = _tasks(["(all sources)"], [0, len(prior["rows"]["keys"])], prior["rows"])
    for holder in (prior, prior.get("base", {}), prior.get("library", {})):
        if "design" in holder:
            holder["design"]["learned"] = []
    model = {
        "schema": schema
        | {"encoders": _encoders(schema["columns"]), "own_columns": None, "order": None},
        "outcome": {"tag": "classes", "name": old["label"], "values": classes},
        "weight_name": None,
        "named": old["named"],
        "prior": prior | {"tag": tag},
        "ranges": None,
    }
    tasks = _tasks(tasks["names"], tasks["starts"], tasks["rows"])
    return {"method": old["method"], "settings": old["settings"], "model": model, "tasks": tasks}


def _tasks(names: Any, starts: Any, rows: Tree) -> Tree:
    added = {"labels": rows["labels"].astype(float), "weights": np.ones(len(rows["labels"]))}
    layout = {"names": np.array(names, object), "starts": np.array(starts), "new_levels": {}}
    return rows | added | layout


def _encoders(columns: list[Tree]) -> list[Tree]:
    """Format 1 listed a date's weekday and hour as columns of their own, after the date.

    It counted times in UTC, and kept no spellings.
    """
    encoders: list[Tree] = []
    spelling = dict.fromkeys(["decimal", "unit", "date_format"])
    for column in columns:
        kind, scaling = column["kind"], {"origin": column["origin"], "scale": column["scale"]}
        if kind in ("weekday", "hour"):
            encoders[-1] |= {"weekday": True} if kind == "weekday" else {"hours": scaling}
        else:
            date = {"days": scaling, "weekday": False, "hours": None, "zones": ["UTC"]}
            fields = date if kind == "date" else {"scaling": scaling, "levels": column["levels"]}
            encoders.append({"tag": kind, "column": column["name"], "spelling": spelling, **fields})
    return encoders


def _even_counts(leaves: Array) -> Array:
    """Format 1 did not count each leaf's rows, so every split is taken as even."""
    return np.ones(leaves.shape, np.int32)


def _transfer(old: Tree, classes: int) -> Tree:
    shared, mixture, guarded = old["shared"], old["mixture"], old["guarded"]
    weights, width = shared["weights"], len(shared["design"]["slot"])
    for holder in (shared, old["correction"] or {}):
        if holder.get("forest") is not None:
            holder["forest"]["counts"] = _even_counts(holder["forest"]["leaves"])
    stages = [{"tag": "linear", "weights": weights[:, :width].copy()}]
    stages += [{"tag": "levels", **category} for category in shared["levels"]]
    if (expansion := shared["expansion"]) is not None:
        products, basis = np.hsplit(weights[:, width:], [expansion["pairs"].shape[1]])
        expansion["offset"] = np.zeros(len(weights))  # it was part of the intercept
        stages.append({"tag": "smooth", "weights": basis.copy(), **expansion})
        if products.size:
            stages.append({"tag": "interactions", "weights": products.copy(), **expansion})
    if shared["forest"] is not None:
        stages.append({"tag": "trees", "forest": shared["forest"]})
    # The guard was the mixture's last component.
    groups = {name: mixture[name][: -1 if guarded else None] for name in ("means", "covariances")}
    shares = mixture["weights"][: len(groups["means"])]
    effects = {"own_terms": old["own_terms"], "centre": old["centre"], "summary": old["summary"]}
    groups["weights"], groups["heights"] = shares / shares.sum(), np.ones(len(shares))
    effects["grouped"] = len(shares) > 1
    stages.append({"tag": "random effects", "mixture": groups, **effects})
    if old["correction"] is not None:
        stages.append({"tag": "correction", **old["correction"]})
    if guarded:
        share, intercept = float(mixture["weights"][-1]), np.zeros(mixture["means"].shape[1])
        unmatched = {"matched_intercept": None, "matched_share": 0.5}
        stages.append({"tag": "guard", "share": share, "intercept": intercept, **unmatched})
    loadings = mixture["loadings"] if mixture["loadings"].size else None
    softmax = {"tag": "softmax", "classes": classes, "loadings": loadings}
    likelihood = {"tag": "bernoulli"} if classes == 2 else softmax
    return {"likelihood": likelihood, "design": shared["design"], "stages": stages}
