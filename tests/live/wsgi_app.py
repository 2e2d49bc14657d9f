"""An application that uWSGI loads, and so connects, before it forks its workers."""

import json
import os

import headstart as hs

live = hs.connect(os.environ["MODEL"])
live.predict_proba(json.loads(os.environ["ROW"]))  # or each worker would load the kernels


def application(environ, start_response):
    row = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
    if "buys" in row:
        live.adapt(row, row["buys"])
    answer = {"worker": os.getpid(), "chance": live.predict_proba(row)[0, 1]}
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]
