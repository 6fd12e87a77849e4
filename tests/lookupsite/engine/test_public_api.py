import doctest

from lookupsite import engine


def test_the_example_works_and_every_public_name_exists():
    assert doctest.testmod(engine) == (0, 9)
    assert [getattr(engine, name).__name__ for name in engine.__all__] == engine.__all__
