import pytest

from headstart.cluster.routing import layout


@pytest.fixture(params=["direct", "shuffled"])
def route(request, monkeypatch):
    """Small frames can go either way, so tests choose."""
    monkeypatch.setattr(layout, "_is_local", lambda *_: request.param == "direct")
    return request.param
