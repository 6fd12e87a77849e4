import pytest


@pytest.fixture
def editor(pages, cast):
    return pages(cast.editor)
