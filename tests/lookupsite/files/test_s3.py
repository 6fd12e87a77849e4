"""What Amazon S3 asks for and moto does not. Addresses at Amazon are signed, and never fetched."""

import base64
import hashlib
import io
import json
import os
import re
from fnmatch import fnmatch
from urllib.parse import parse_qs, urlsplit

import pytest
from boto3.s3.transfer import TransferConfig
from django.core.management import call_command

from lookupsite.checks import check_services
from lookupsite.errors import Outage, Refusal
from lookupsite.files import store
from lookupsite.files.backends import s3_objects
from lookupsite.files.backends.base import S3Location
from lookupsite.files.buckets import bucket_file, write_object
from lookupsite.files.models import BucketGrant
from lookupsite.files.pieces import Piece
from lookupsite.settings.services import s3_storage
from tests.support.server import ROOT
from tests.support.site import rule

MB = 1 << 20


@pytest.fixture(autouse=True)
def new_process(monkeypatch, tmp_path):
    monkeypatch.setattr("lookupsite.files.backends.s3._connections", {})
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))


@pytest.fixture
def on_s3(scope, s3, settings):
    s3.keep_site_files(settings, "site")
    call_command("prepare_bucket", stdout=io.StringIO())
    return s3


@pytest.fixture
def granted(scope, s3):
    BucketGrant.objects.create(bucket=(bucket := s3.new_bucket()), can_write=True)
    return bucket


def browsers_use(settings, endpoint):
    public = s3_storage(settings.FILES_URL, endpoint)
    settings.STORAGES = settings.STORAGES | {"s3 for browsers": public}


def stored(data):
    with store.create(key := store.new_key(store.folder("tests"))) as file:
        file.write(data)
    return Piece(key, len(data))


def manuals(key):
    """The JSON example that has this key."""
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    return next(json.loads(block) for block in blocks if f'"{key}"' in block)


def problems():
    return [
        each.id.removeprefix("lookupsite.") for each in check_services() if "Mail" not in each.msg
    ]


@pytest.mark.parametrize("variables", [{}, {"AWS_REGION": "eu-west-1"}])
@pytest.mark.parametrize("name", ["bills", "with.dots"])
def test_addresses_are_signed_for_the_buckets_own_region(
    site, s3, settings, monkeypatch, name, variables
):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    s3.bucket = f"{s3.bucket}-{name}"
    region = {"LocationConstraint": "af-south-1"}
    s3.client.create_bucket(Bucket=s3.bucket, CreateBucketConfiguration=region)
    s3.keep_site_files(settings)
    browsers_use(settings, None)
    [part] = site.post("uploads/", {"name": "a.csv", "size": 3})["parts"]
    host = "s3.af-south-1.amazonaws.com"  # no certificate covers a name with dots in front of it
    for url in (part["url"], store.backend().download_url("a", "a.csv", "text/csv")):
        assert urlsplit(url).netloc == (host if "." in name else f"{s3.bucket}.{host}")
        assert "/af-south-1/s3/" in parse_qs(urlsplit(url).query)["X-Amz-Credential"][0]
    assert parse_qs(part["url"])["X-Amz-SignedHeaders"] == ["content-length;host"]


def test_a_new_bucket_is_made_in_aws_region(s3, settings, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    s3.bucket += "-new"
    s3.keep_site_files(settings)
    call_command("prepare_bucket", stdout=io.StringIO())
    assert s3.client.get_bucket_location(Bucket=s3.bucket)["LocationConstraint"] == "eu-west-1"


@pytest.mark.parametrize(
    ("endpoint", "variables", "allowed"),
    [
        (None, {}, "https://*.amazonaws.com"),
        (None, {"AWS_DEFAULT_REGION": "cn-north-1"}, "https://*.amazonaws.com.cn"),
        (None, {"AWS_ENDPOINT_URL_S3": "http://localhost:1"}, "http://localhost:1"),
        ("http://localhost:1/files/", {}, "http://localhost:1"),
    ],
)
def test_pages_may_reach_wherever_signed_addresses_lead(
    db, client, s3, settings, monkeypatch, endpoint, variables, allowed
):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    s3.keep_site_files(settings)
    browsers_use(settings, endpoint)
    s3.intercept = (asked := []).append
    policy = client.get("/sign-in/")["Content-Security-Policy"].split("; ")
    sources = {name: set(rest) for name, *rest in map(str.split, policy)}
    assert sources["connect-src"] == sources["form-action"] == {"'self'", allowed}
    assert asked == []


@pytest.mark.parametrize(("own_bucket", "error"), [(True, Outage), (False, Refusal)])
def test_keys_that_were_not_found_are_looked_for_again(
    s3, settings, monkeypatch, tmp_path, own_bucket, error
):
    place = S3Location.at(s3.put("a", b"abc"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    if own_bucket:
        s3.keep_site_files(settings)
    with pytest.raises(error, match="no keys"):
        s3_objects.head(place)
    (tmp_path / "keys").write_text("[default]\naws_access_key_id=a\naws_secret_access_key=b\n")
    assert s3_objects.head(place)["ContentLength"] == 3


def test_both_names_of_this_machine_may_upload(on_s3):
    call_command("prepare_bucket", stdout=io.StringIO())
    [cors] = on_s3.client.get_bucket_cors(Bucket=on_s3.bucket)["CORSRules"]
    assert cors["AllowedOrigins"] == ["http://127.0.0.1:8000", "http://localhost:8000"]


def test_a_name_may_hold_any_kind_of_space(scope, s3):
    grant = BucketGrant(bucket=s3.bucket, prefix="team\N{NO-BREAK SPACE}a")
    grant.clean()
    grant.save()
    address = s3.put(f"{grant.prefix}/Bill 9.41\N{NARROW NO-BREAK SPACE}AM.csv", b"a")
    assert bucket_file(address).source().open().read() == b"a"


@pytest.mark.parametrize("size", [10, 6 * MB])
def test_a_bucket_with_object_lock_gets_a_checksum_with_every_write(
    granted, s3, either_store, monkeypatch, size
):
    def demand_checksum(request):
        is_upload = request["REQUEST_METHOD"] == "PUT" and "HTTP_X_AMZ_COPY_SOURCE" not in request
        if is_upload and granted in request["PATH_INFO"]:
            body = request["wsgi.input"].read(int(request["CONTENT_LENGTH"]))
            request["wsgi.input"] = io.BytesIO(body)
            digest = base64.b64encode(hashlib.md5(body).digest()).decode()
            return None if request.get("HTTP_CONTENT_MD5") == digest else 400
        return None

    small = TransferConfig(multipart_threshold=5 * MB, multipart_chunksize=5 * MB)
    monkeypatch.setattr(s3_objects, "_TRANSFER", small)
    data, s3.intercept = os.urandom(size), demand_checksum
    write_object(f"s3://{granted}/out", [stored(data), stored(b"end")])
    assert s3.client.get_object(Bucket=granted, Key="out")["Body"].read() == data + b"end"


@pytest.mark.parametrize("status", [403, 501])
def test_a_result_is_uploaded_where_s3_refuses_to_copy_it(on_s3, granted, status):
    data = os.urandom(6 * MB)
    on_s3.intercept = lambda request: status if "HTTP_X_AMZ_COPY_SOURCE" in request else None
    write_object(f"s3://{granted}/out", [stored(data), stored(b"end")])
    assert on_s3.client.get_object(Bucket=granted, Key="out")["Body"].read() == data + b"end"
    assert "Uploads" not in on_s3.client.list_multipart_uploads(Bucket=granted)


def test_an_archived_object_is_refused_by_name_until_it_is_restored(granted, s3):
    s3.client.put_object(Bucket=granted, Key="old", Body=b"a", StorageClass="GLACIER")
    place = S3Location(granted, "old")
    for read in (lambda: bucket_file(str(place)), lambda: s3_objects.read_range(place, 0, 1)):
        with pytest.raises(Refusal, match="is archived"):
            read()
    s3.client.restore_object(Bucket=granted, Key="old", RestoreRequest={"Days": 1})
    assert bucket_file(str(place)).source().open().read() == b"a"


def test_the_deployment_check_passes_and_leaves_nothing(on_s3):
    assert (problems(), on_s3.keys()) == ([], [])
    assert "Uploads" not in on_s3.client.list_multipart_uploads(Bucket=on_s3.bucket)


def is_signed_url(request, method):
    return request["REQUEST_METHOD"] == method and "X-Amz-Signature" in request["QUERY_STRING"]


@pytest.mark.parametrize(
    ("method", "named"), [("OPTIONS", "E010"), ("PUT", "E011"), ("GET", "E011")]
)
def test_the_deployment_check_names_a_refused_address(on_s3, method, named):
    on_s3.intercept = lambda request: 403 if is_signed_url(request, method) else None
    assert (problems(), on_s3.keys()) == ([named], [])


def test_the_deployment_check_names_a_missing_right_to_list(on_s3):
    def hide_what_is_missing(request):
        key = request["PATH_INFO"].split("/", 2)[-1]
        return 403 if request["REQUEST_METHOD"] == "HEAD" and not on_s3.keys(key) else None

    on_s3.intercept = hide_what_is_missing
    assert problems() == ["E009"]


def test_the_deployment_check_only_warns_of_an_endpoint_that_it_cannot_reach(on_s3, settings):
    browsers_use(settings, "http://127.0.0.1:1")
    assert problems() == ["W006"]


def test_the_manuals_lifecycle_rule_satisfies_the_check(on_s3):
    s3, bucket = on_s3.client, on_s3.bucket
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    s3.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration=manuals("Rules"))
    assert problems() == []


def test_the_deployment_check_asks_a_versioned_bucket_for_a_lifecycle_rule(on_s3):
    def expire(prefix):
        expiry = {"Status": "Enabled", "NoncurrentVersionExpiration": {"NoncurrentDays": 7}}
        rules = {"Rules": [expiry | {"Filter": {"Prefix": prefix}}]}
        s3.put_bucket_lifecycle_configuration(Bucket=on_s3.bucket, LifecycleConfiguration=rules)
        return problems()

    s3 = on_s3.client
    s3.put_bucket_versioning(Bucket=on_s3.bucket, VersioningConfiguration={"Status": "Enabled"})
    assert [problems(), expire("other/"), expire("site/")] == [["W007"], ["W007"], []]


ACTIONS = {  # the IAM action of each operation that is not named after its own
    "HeadBucket": "ListBucket",
    "ListObjectsV2": "ListBucket",
    "HeadObject": "GetObject",
    "CreateMultipartUpload": "PutObject",
    "UploadPart": "PutObject",
    "UploadPartCopy": "PutObject",
    "CompleteMultipartUpload": "PutObject",
    "ListParts": "ListMultipartUploadParts",
    "GetBucketCors": "GetBucketCORS",
    "PutBucketCors": "PutBucketCORS",
    "GetBucketLifecycleConfiguration": "GetLifecycleConfiguration",
}


def test_the_manuals_policy_allows_what_the_site_does_and_no_other_action(
    site, scope, s3, settings
):
    def record(params, model, **_):
        resource = "/".join(filter(None, (params["Bucket"], params.get("Key"))))
        used.add((f"s3:{ACTIONS.get(model.name, model.name)}", f"arn:aws:s3:::{resource}"))

    def listed(value):
        return value if isinstance(value, list) else [value]

    used, s3.bucket = set(), "lookupsite"
    s3.keep_site_files(settings)
    s3_objects.client().meta.events.register("before-parameter-build.s3", record)
    call_command("prepare_bucket", stdout=io.StringIO())
    assert problems() == []
    s3.client.create_bucket(Bucket="bills")
    s3.client.put_object(Bucket="bills", Key="in/a.csv", Body="in,n\na,b\n")
    BucketGrant.objects.create(bucket="bills", can_write=True)
    folders = {"source": "s3://bills/in/", "destination": "s3://bills/enriched/"}
    site.post(
        "watches/", {"pipeline": site.pipeline(rule(site.lookup("k,v\na,1\n")))["id"], **folders}
    )
    write_object("s3://bills/enriched/large", [stored(bytes(6 * MB))])
    allowed = [
        (action, resource)
        for statement in manuals("Statement")["Statement"]
        for action in listed(statement["Action"])
        for resource in listed(statement["Resource"])
    ]
    assert [
        (action, arn)
        for action, arn in used
        if not any(action == each and fnmatch(arn, pattern) for each, pattern in allowed)
    ] == []
    assert {action for action, _ in used} == {action for action, _ in allowed}
