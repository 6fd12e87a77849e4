import pytest

from lookupsite.checks import check_settings
from lookupsite.settings import environment
from tests.support.server import Server


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"SITE_URL": "lookups.example.com"}, "LOOKUPSITE_URL"),
        ({"FILES_URL": "bucket"}, "LOOKUPSITE_FILES_URL"),
        ({"FILES_URL": "s3://a", "UPLOAD_PART_BYTES": 1}, "LOOKUPSITE_UPLOAD_PART_BYTES"),
        ({"FILES_URL": "s3://a", "DATABASE_URL": "postgres://"}, "LOOKUPSITE_SECRET_KEY"),
        ({"MAIL_URL": "smtp://localhost"}, "LOOKUPSITE_URL"),
        ({"ENCODINGS": ["utf-8", "western"]}, "LOOKUPSITE_ENCODINGS"),
        ({"WORKERS": 0}, "LOOKUPSITE_WORKERS"),
        ({"RESULT_DAYS": 1}, "LOOKUPSITE_RESULT_DAYS"),
    ],
)
def test_a_misconfiguration_is_named(settings, changes, named):
    assert check_settings() == []
    for name, value in changes.items():
        setattr(settings, name, value)
    assert named in " ".join(map(str, check_settings()))


@pytest.mark.parametrize(
    "name", ["MAX_RULES", "MAX_RUN_BYTES", "LOG_LEVEL", "TIME_ZONE", "MAIL_URL"]
)
def test_a_value_that_cannot_be_read_is_named_without_a_traceback(tmp_path, name):
    said = Server(tmp_path, **{name: "plenty"}).command("serve").stderr
    assert said.startswith(f"Lookupsite cannot start: LOOKUPSITE_{name} ")


def test_settings_are_read_as_people_write_them(monkeypatch, tmp_path):
    (tmp_path / "url").write_text("redis://broker/0\n")
    given = {"SECRET_KEY": "$ecret", "WORKERS": "", "BROKER_URL_FILE": str(tmp_path / "url")}
    for name, value in given.items():
        monkeypatch.setenv(f"LOOKUPSITE_{name}", value)
    assert environment.text("SECRET_KEY") == "$ecret"
    assert environment.number("WORKERS", 2) == 2
    assert environment.text("BROKER_URL") == "redis://broker/0"
