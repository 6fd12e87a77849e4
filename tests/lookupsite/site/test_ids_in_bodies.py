import json

from lookupsite.accounts.services.members import add_member
from lookupsite.tenants.models import Role, User
from lookupsite.tenants.scope import acting
from tests.support.site import rule

FILE = b"k,v\na,1\n"


def test_an_id_in_a_body_that_is_unknown_or_another_tenants_is_not_found(site, cast):
    stranger = User.objects.create_user("stranger@example.com")
    with acting(cast.other_tenant):
        add_member(stranger, Role.EDITOR)
    other = site.as_user(stranger)
    theirs = (other.resumable(FILE), other.lookup(FILE)["id"], other.pipeline()["id"])
    own_upload, own_lookup = site.resumable(FILE), site.lookup(FILE)
    own_pipeline = site.pipeline(rule(own_lookup))
    run = site.run(own_pipeline, "in\nb\n")["id"]
    for upload, lookup, pipeline in (theirs, ["nothing"] * 3):
        for path, body in [
            ("lookups/", {"upload": upload, "name": "New", "key": ["k"]}),
            ("lookups/preview/", {"upload": upload}),
            ("lookups/preview/", {"upload": own_upload, "lookup": lookup}),
            ("lookups/template/", {"upload": upload}),
            (f"lookups/{own_lookup['id']}/versions/", {"upload": upload}),
            ("exports/", {"lookup": lookup}),
            ("runs/", {"upload": upload, "pipeline": own_pipeline["id"]}),
            ("runs/", {"upload": own_upload, "pipeline": pipeline}),
            ("runs/preview/", {"upload": upload, "pipeline": own_pipeline["id"]}),
            ("runs/preview/", {"upload": own_upload, "pipeline": pipeline}),
            (f"runs/{run}/fixes/", {"upload": upload}),
            ("watches/", {"pipeline": pipeline, "source": "s3://a/i/", "destination": "s3://a/o/"}),
        ]:
            answer = site.request("POST", path, json.dumps(body).encode())
            assert (answer.status, answer.json()["code"]) == (404, "not_found"), (path, body)
