from django.test import Client
from django.urls import reverse

from lookupsite.jobs.worker import in_process


class WorkingClient(Client):
    """Does the jobs that a request queued, before it returns."""

    def request(self, **request):
        with in_process():
            return super().request(**request)


class Pages:
    def __init__(self, tenant):
        self.tenant = tenant

    def __call__(self, user=None, **defaults):
        client = WorkingClient(**defaults)
        if user:
            client.force_login(user)
        return client

    def url(self, name, *args):
        return reverse(name, args=[self.tenant.slug, *args])
