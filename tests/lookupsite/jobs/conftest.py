import pytest

from lookupsite.jobs import registry
from tests.support import probe as module


@pytest.fixture
def probe(scope, monkeypatch):
    """The job kind "probe", which does `probe.work(job)` and notes what became of it."""
    monkeypatch.setattr(module, "current", module.Probe())
    hooks = (f"{module.__name__}.{name}" for name in ("work", "fail", "revive"))
    monkeypatch.setitem(registry.KINDS, "probe", registry.Kind(*hooks, attempts=3, priority=0))
    return module.current
