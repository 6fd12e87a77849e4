"""What follows a run, and is kept out of the time that its user waits."""

from contextlib import suppress

from ingestion.actions.starting import Choices
from ingestion.models import Run
from ingestion.work.task import recipe_of
from lookupsite.errors import Refusal
from lookupsite.files import store
from lookupsite.jobs.attempt import Attempt
from lookupsite.jobs.models import Status
from rules.samples import learn, records_in, records_in_file, sample_of


def tidy(job: Attempt) -> None:
    runs = Run.objects.select_related("pipeline", "input", "output", "rejects")
    if (run := runs.filter(id=job.subject).first()) is None:
        return
    if run.status == Status.DONE:
        results = filter(None, (run.output, run.rejects))
        store.delete_folder(run.folder, keep=[key for each in results for key, _ in each.pieces])
        run.chunks.all().delete()
    with suppress(Refusal):  # the run has said already that its file cannot be read
        _teach_pipeline(run)


def _teach_pipeline(run: Run) -> None:
    """A file that failed may be the wrong one, so it is only better than no sample at all."""
    if run.pipeline and run.input and (run.status == Status.DONE or not sample_of(run.pipeline)):
        source, options = run.input.source(), Choices.of(run).options
        if run.recipe:
            learn(run.pipeline, records_in(source, recipe_of(run).layout))
        else:
            learn(run.pipeline, records_in_file(source, options, run.snapshot.document))
