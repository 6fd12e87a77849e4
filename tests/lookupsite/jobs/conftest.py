import pytest

from lookupsite.jobs import registry
from tests.support import probe as module


@pytest.fixture
def probe(scope, monkeypatch):
    """The job kind "probe", which does `probe.work(job)` and notes what became of it."""
    monkeypatch.setattr(module, "current", module.Probe())
    kind = registry.Kind(module.work, 3, 0, module.fail, module.revive)
    monkeypatch.setitem(registry.KINDS, "probe", kind)
    return module.current
