import pytest

from tests.stack.machines import running_stack
from tests.support.work import CHUNK_BYTES


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    with running_stack(folder, LEASE_SECONDS=5, CHUNK_BYTES=CHUNK_BYTES) as running:
        yield running


@pytest.fixture
def live(stack):
    stack.start()
    yield (tenant := stack.new_tenant())
    stack.stop_schedules(tenant)
