from lookupsite.tenants.audit import audit
from rules.models import Pipeline, Sample
from rules.samples import Records, learn


def give_sample(pipeline: Pipeline, records: Records) -> None:
    learn(pipeline, records)
    audit("gave a sample to pipeline", pipeline, records.origin)


def delete_sample(pipeline: Pipeline) -> None:
    Sample.objects.filter(pipeline=pipeline).delete()
    audit("deleted the sample of pipeline", pipeline)
