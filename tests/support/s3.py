"""moto's S3 over HTTP, which can be made to fail and counts what it sends."""

import io
import logging
import secrets
import threading
from collections import Counter
from contextlib import contextmanager

import boto3
from moto.server import create_backend_app
from werkzeug.serving import make_server

from lookupsite.settings.services import s3_storage


def configure(settings, files_url, endpoint=None):
    """Set what LOOKUPSITE_FILES_URL and LOOKUPSITE_S3_ENDPOINT would."""
    s3 = s3_storage(files_url, endpoint)
    chosen = {"default": s3} if files_url else {}
    settings.STORAGES = settings.STORAGES | chosen | {"s3": s3, "s3 for browsers": s3}
    settings.FILES_URL = files_url


class S3Server:
    checks_signatures = False

    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.moto, self.lock = create_backend_app("s3"), threading.Lock()
        self.http = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.url = f"http://127.0.0.1:{self.http.port}"
        self.client = boto3.client("s3", endpoint_url=self.url)
        self.bucket = None
        self.sent = Counter()  # bytes, by path
        self.intercept = None  # given each request's environment, it may wait or give a status

    def __enter__(self):
        threading.Thread(target=self.http.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.http.shutdown()

    def _answer(self, environ, start_response):
        if status := self.intercept and self.intercept(environ):
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            start_response(f"{status} Unavailable", [("Content-Length", "0")])
            return []
        if length := int(environ.get("CONTENT_LENGTH") or 0):
            environ["wsgi.input"] = io.BytesIO(environ["wsgi.input"].read(length))
        body = self.serve(environ, start_response)
        if environ["REQUEST_METHOD"] == "GET":
            self.sent[environ["PATH_INFO"]] += len(body)
        return [body]

    def serve(self, environ, start_response):
        with self.lock:  # moto's objects share one read position
            return b"".join(self.moto(environ, start_response))

    def new_bucket(self):
        self.client.create_bucket(Bucket=(name := f"bucket-{secrets.token_hex(4)}"))
        return name

    def put(self, key, data):
        """Store an object in `bucket`, and give its address."""
        self.client.put_object(Bucket=self.bucket, Key=key, Body=data)
        return f"s3://{self.bucket}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def keys(self, prefix=""):
        found = self.client.list_objects_v2(Bucket=self.bucket, Prefix=prefix)
        return [each["Key"] for each in found.get("Contents", [])]

    def keep_site_files(self, settings, folder=""):
        configure(settings, f"s3://{self.bucket}/{folder}", self.url)

    @contextmanager
    def used_by(self, settings):
        configure(settings, "", self.url)
        self.bucket = self.new_bucket()
        try:
            yield
        finally:
            self.intercept = None
            self.sent.clear()
