"""An OpenID Connect provider in a process of its own: oidc-provider-mock, built on Authlib."""

import os
import runpy
import secrets
import sys
from unittest import mock

import urllib3

from lookupsite.settings import sign_in
from tests.support.processes import Program, free_port, is_listening


class Provider:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        command = [sys.executable, "-m", "oidc_provider_mock", "--host", "127.0.0.1"]
        command += ["--port", self.port, "--require-registration", "true"]
        self.program = Program(command, self.folder / "provider.log")
        self.program.wait_until(lambda: is_listening(self.port))
        return self

    def __exit__(self, *_):
        self.program.kill()

    def register(self, site_url):
        """Register a site, and give its variables without their LOOKUPSITE_ prefix."""
        site = {"redirect_uris": [f"{site_url}/sign-in/sso/callback/"]}
        site["token_endpoint_auth_method"] = "client_secret_post"
        client = urllib3.request("POST", f"{self.url}/oauth2/clients", json=site).json()
        return {
            "OIDC_ISSUER": self.url,
            "OIDC_CLIENT_ID": client["client_id"],
            "OIDC_CLIENT_SECRET": client["client_secret"],
            "OIDC_NAME": "Example ID",
        }

    def person(self, email, subject=None, **claims):
        """Add or change one of the provider's users, and give their subject."""
        subject = subject or secrets.token_hex(4)
        claims = {"email": email, "email_verified": True} | claims
        assert urllib3.request("PUT", f"{self.url}/users/{subject}", json=claims).status == 204
        return subject

    def answer(self, authorize_url, **form):
        """Fill in the provider's form, and give the address that it sends the browser back to."""
        answer = urllib3.request("POST", authorize_url, fields=form, redirect=False)
        assert answer.status == 302, answer.data
        return answer.headers["Location"]


def configure(settings, **variables):
    """Set what these variables would."""
    with mock.patch.dict(os.environ, {f"LOOKUPSITE_{k}": v for k, v in variables.items()}):
        found = runpy.run_path(sign_in.__file__)
    for name, value in found.items():
        if name.startswith(("OIDC_", "SOCIALACCOUNT_", "PASSWORDS")):
            setattr(settings, name, value)
