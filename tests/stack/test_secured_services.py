"""The services as companies run them: behind a pooler, with TLS and with passwords."""

import pytest

from tests.stack.services import PASSWORD, Certificates, PgBouncer, Postgres, SecuredRedis, Smtp
from tests.support.server import Server
from tests.support.work import CHUNK_BYTES, EVERY_KIND


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path)


def complaints(server, **variables):
    env = server.env | {name: str(value) for name, value in variables.items()}
    said = server.command("check", "--deploy", env=env).stderr
    assert "System check identified" in said
    assert PASSWORD[:4] not in said
    return "".join(line for line in said.splitlines() if "lookupsite.E" in line)


def test_the_site_works_through_pgbouncer_and_tls(tmp_path, certificates):
    with (
        Postgres() as postgres,
        PgBouncer(postgres) as pooler,
        SecuredRedis(tmp_path, certificates) as redis,
        Smtp(tmp_path / "mail", certificates, "smtp+ssl") as smtp,
    ):
        urls = {"DATABASE_URL": pooler.url, "BROKER_URL": redis.url, "MAIL_URL": smtp.url}
        with Server(tmp_path, CHUNK_BYTES=CHUNK_BYTES, LEASE_SECONDS=45, **urls) as server:
            server.env["SSL_CERT_FILE"] = str(certificates.authority)
            server.mail_folder = smtp.folder
            server.start()
            for kind in EVERY_KIND:
                work = kind(server.new_tenant())
                work.check(work.start())
            show = (
                "from django.db import connection, transaction\n"
                "with transaction.atomic(), connection.cursor() as cursor:\n"
                "    print(cursor.execute('SHOW idle_in_transaction_session_timeout').fetchone())"
            )
            assert "45s" in server.command("shell", "-c", show).stdout


def test_redis_must_show_a_trusted_certificate_for_its_name(tmp_path, certificates):
    with SecuredRedis(tmp_path, certificates) as redis:
        server = Server(tmp_path, BROKER_URL=redis.url)
        assert "certificate verify failed" in complaints(server)
        trusting = f"{redis.url}?ssl_ca_certs={certificates.authority}"
        assert complaints(server, LOOKUPSITE_BROKER_URL=trusting) == ""
        misnamed = trusting.replace("127.0.0.1", "localhost")
        assert "mismatch" in complaints(server, LOOKUPSITE_BROKER_URL=misnamed)


def test_the_mail_server_must_be_trusted_and_take_the_password(tmp_path, certificates):
    with Smtp(tmp_path / "mail", certificates) as smtp:
        server = Server(tmp_path, MAIL_URL=smtp.url)
        assert "certificate verify failed" in complaints(server)
        server.env["SSL_CERT_FILE"] = str(certificates.authority)
        assert complaints(server) == ""
        assert "535" in complaints(server, LOOKUPSITE_MAIL_URL=smtp.url.replace("=@", "@"))
