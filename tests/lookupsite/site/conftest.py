import pytest

from enrichment.models import LookupVersion
from ingestion.models import Watch
from lookupsite.tenants.scope import acting
from rules.models import Rule
from tests.support.furnishing import HOSTILE, furnish


@pytest.fixture
def ids(cast, site):
    """Of one of everything in the cast's tenant."""
    cast.tenant.name = HOSTILE
    cast.tenant.save()
    found = furnish(site.as_user(cast.admin))
    with acting(cast.tenant):
        places = dict.fromkeys(["source", "destination"], f"s3://bucket/{HOSTILE}/")
        watch = Watch.objects.create(pipeline_id=found["pipelines"], **places)
        found["rules"] = Rule.objects.get().id
        held = LookupVersion.objects.get(status="held")
    return found | {"t": cast.tenant.slug, "watches": watch.id, "impact": held.id}
