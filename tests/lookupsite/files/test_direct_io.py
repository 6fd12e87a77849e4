import errno
import os
import random

import pytest

from lookupsite.files.direct_io import BUFFER_BYTES, DirectWriter


def writer_at(path):
    return DirectWriter(os.open(path, os.O_WRONLY | os.O_CREAT))


@pytest.mark.parametrize("size", [0, 1, BUFFER_BYTES, 7 * BUFFER_BYTES + 4097])
def test_the_file_holds_what_was_written_however_it_was_cut(tmp_path, size):
    chance = random.Random(size)
    data = chance.randbytes(size)
    with writer_at(tmp_path / "file") as file:
        while (at := file.tell()) < size:
            piece = data[at : at + chance.choice([0, 1, 5000, BUFFER_BYTES, 2 * BUFFER_BYTES + 1])]
            assert file.write(piece) == len(piece)
    assert (tmp_path / "file").read_bytes() == data


def test_after_a_short_write_the_rest_goes_through_the_page_cache(tmp_path, monkeypatch):
    write, data = os.write, random.Random(1).randbytes(2 * BUFFER_BYTES + 5)
    monkeypatch.setattr(os, "write", lambda file, view: write(file, view[:1_000_001]))
    with writer_at(tmp_path / "file") as file:
        file.write(data)
    assert (tmp_path / "file").read_bytes() == data


def test_a_write_that_failed_in_the_background_is_raised(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "write", fail)
    with pytest.raises(OSError, match="No space"), writer_at(tmp_path / "file") as file:
        file.write(bytes(BUFFER_BYTES))


def test_a_file_can_be_started_again(tmp_path):
    with writer_at(tmp_path / "file") as file:
        file.write(bytes(3 * BUFFER_BYTES + 1))
        file.truncate(file.seek(0))
        file.write(again := b"x" * (BUFFER_BYTES + 2))
        assert file.tell() == len(again)
    assert (tmp_path / "file").read_bytes() == again
