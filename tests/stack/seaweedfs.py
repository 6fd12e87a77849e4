"""SeaweedFS in the place of moto. Requests pass through unchanged, so faults can still be made."""

import http.client
import shlex
from contextlib import closing, suppress

from botocore.exceptions import ClientError

from tests.support.processes import Program, free_port, is_listening
from tests.support.s3 import S3Server


class SeaweedFS(S3Server):
    checks_signatures = True

    def __init__(self, command, folder):
        super().__init__()
        self.command, self.folder, self.port = shlex.split(command), folder, free_port()

    def __enter__(self):
        self.folder.mkdir()
        ports = [f"{part}.port" for part in ("master", "volume", "filer")]
        ports += [f"{part}.port.grpc" for part in ("master", "volume", "filer", "s3")]
        command = [*self.command, "server", "-s3", f"-s3.port={self.port}", "-dir=."]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-s3.port.iceberg=0", "-volume.max=200", "-master.volumeSizeLimitMB=256"]
        command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
        command += [f"-{name}={free_port()}" for name in ports]
        self.program = Program(command, self.folder / "log", cwd=self.folder)
        super().__enter__()
        try:
            self.program.wait_until(self._stores)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        super().__exit__()
        self.program.kill()

    def _stores(self):
        with suppress(ClientError):
            return is_listening(self.port) and self.client.put_object(
                Bucket=self.new_bucket(), Key="ready", Body=b"ready" * 1000
            )

    def serve(self, environ, start_response):
        headers = {
            name.removeprefix("HTTP_").replace("_", "-"): value
            for name, value in environ.items()
            if name.startswith(("HTTP_", "CONTENT_")) and name != "HTTP_EXPECT"
        }
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as server:
            server.request(environ["REQUEST_METHOD"], environ["RAW_URI"], body, headers)
            answer = server.getresponse()
            kept = [each for each in answer.getheaders() if each[0] != "Transfer-Encoding"]
            start_response(f"{answer.status} {answer.reason}", kept)
            return answer.read()
