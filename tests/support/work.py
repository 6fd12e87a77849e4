"""A run, an import and an export, each with its exact outcome, for tests that disturb them."""

from tests.support.processes import eventually
from tests.support.site import rule, table

CHUNK_BYTES = 1 << 20
ROWS = 60_000
_PADDING = "x" * 100


def _table():
    return table([("k", "v"), *((f"k{n}", f"{n} {_PADDING}") for n in range(ROWS))]).encode()


def _check_mail(live):
    assert "Download file" in eventually(live.mail, 60)[0].get_body("plain").get_content()
    assert len({mail["Message-ID"] for mail in live.mail()}) == 1


class Run:
    writes_before_halfway = 3

    def __init__(self, live):
        self.live, self.site = live, live.site
        self.pipeline = self.site.pipeline(rule(self.site.lookup("k,v\n0,even\n")))
        self.rows = [(n % 2, f"{n}\n{_PADDING}") for n in range(ROWS)]

    def start(self):
        file = table([("in", "note"), *self.rows])
        return f"runs/{self.site.upload('runs/', file, pipeline=self.pipeline['id'])['id']}/"

    def result(self, path):
        return f"{path}output/"

    def check(self, path):
        run = self.site.wait(path)
        rows = [(*row, "" if row[0] else "even") for row in self.rows]
        expected = table([("in", "note", "out"), *rows]).encode()
        assert hash(self.site.send("GET", self.result(path))) == hash(expected)
        assert [run[f"rows_{n}"] for n in ("in", "out", "dropped", "rejected")] == [
            ROWS,
            ROWS,
            0,
            0,
        ]
        assert [run["rules"][0][n] for n in ("matched", "unmatched")] == [ROWS // 2] * 2
        _check_mail(self.live)


class Import:
    writes_before_halfway = 0

    def __init__(self, live):
        self.site = live.site
        self.lookup = self.site.lookup("k,v\nold,one\n")

    def start(self):
        versions = f"lookups/{self.lookup['id']}/versions/"
        return f"{versions}{self.site.upload(versions, _table())['number']}/"

    def result(self, path):
        return f"{path}rows/"

    def check(self, path):
        version = self.site.wait(path)
        assert (version["status"], version["rows"]) == ("active", ROWS)
        assert hash(self.site.export(self.lookup).replace(b"\r", b"")) == hash(_table())


class Export:
    writes_before_halfway = 0

    def __init__(self, live):
        self.live, self.site = live, live.site
        self.lookup = self.site.lookup(_table())

    def start(self):
        return f"exports/{self.site.post('exports/', {'lookup': self.lookup['id']})['id']}/"

    def result(self, path):
        return f"{path}file/"

    def check(self, path):
        self.site.wait(path)
        assert hash(self.site.send("GET", self.result(path)).replace(b"\r", b"")) == hash(_table())
        _check_mail(self.live)


EVERY_KIND = [Run, Import, Export]
