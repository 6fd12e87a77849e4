"""A run's totals: regrouped, compared with an earlier run's, as files, and added to a pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
from django.utils import timezone

from ingestion.display import stem
from ingestion.models import Run, RunTotals
from ingestion.services.results import check_done
from ingestion.services.runs import change_and_rerun
from lookupsite.engine.documents.document import LookupRule, as_text
from lookupsite.engine.names import alike_names, find_name, quoted, suggest_name
from lookupsite.engine.runner.totals import Groups, StoredTotals, side_by_side
from lookupsite.engine.runner.totals_files import totals_csv, totals_workbook
from lookupsite.errors import Conflict, Refusal

_EARLIER_RUNS = 100


@dataclass(frozen=True)
class TotalsReport:
    """A run's totals, grouped by all of its `by` fields or by some."""

    run: Run
    stored: StoredTotals
    by: list[str]

    @cached_property
    def groups(self) -> Groups:
        groups = Groups.load(self.stored.groups)
        return groups if self.by == self.stored.by else groups.by(_places(self.by, self.stored.by))

    def since(self, earlier: Run) -> Groups:
        """The groups of both runs. After this run's sums come the changes in them."""
        then = totals_of(earlier, self.by)
        before = then.groups if self.by else then.groups.by([])
        before = before.summing(_places(self.stored.sum, then.stored.sum))
        return side_by_side(self.groups, before).in_order()

    def unmapped_values(self, field: str) -> set[str]:
        """What the field holds where a lookup found nothing. Empty if no lookup writes it."""
        rules = self.run.snapshot.document.lookup_rules
        outputs = [
            each for rule in rules for each in rule.output if alike_names(field, [each.field])
        ]
        defaults = {as_text(each.default).strip() for each in outputs if each.default is not None}
        return {"", *defaults} if outputs or self._is_added(field, rules) else set()

    def file(self, extension: str) -> tuple[bytes, str]:
        """The content and the name."""
        name = f"{stem(self.run.file_name)}-totals.{extension}"
        if extension == "csv":
            return totals_csv(self.by, self.stored.sum, self.groups), name
        return totals_workbook(self.by, self.stored, self.groups, self._about()), name

    def _is_added(self, field: str, rules: Sequence[LookupRule]) -> bool:
        """By a rule that names no outputs, and so adds its table's columns."""
        mapped = [name for name, _ in self.run.mapped]
        return any(not rule.output for rule in rules) and bool(alike_names(field, mapped))

    def _about(self) -> dict[str, str]:
        run = self.run
        versions = (f"{used.lookup}, version {used.number}" for used in run.snapshot.versions)
        about = {
            "File": run.file_name,
            "Pipeline": run.pipeline_name,
            "Run on": f"{timezone.localtime(run.created_at):%Y-%m-%d %H:%M %Z}",
            "Lookups": "; ".join(versions),
            "Rejected rows": f"{run.rows_rejected:,}, which are in no sum"
            * bool(run.rows_rejected),
        }
        notes = {f"Notice {number}": text for number, text in enumerate(run.notices, 1)}
        return {label: text for label, text in (about | notes).items() if text}


def totals_of(run: Run, by: Sequence[str] = ()) -> TotalsReport:
    check_done(run)
    if (row := RunTotals.objects.filter(run=run).first()) is None:
        problem = f"The run of {quoted(run.file_name, 255)} has no totals."
        raise Conflict(f"{problem} Add them to its pipeline, and run the file again.", "no_totals")
    stored = msgspec.msgpack.decode(row.totals, type=StoredTotals)
    chosen = [stored.by[place] for place in dict.fromkeys(_places(by, stored.by))]
    return TotalsReport(run, stored, chosen or stored.by)


def has_totals(run: Run) -> bool:
    return RunTotals.objects.filter(run=run).exists()


def earlier_runs(run: Run) -> list[Run]:
    """Those of the same pipeline that have totals, the latest first."""
    earlier = Run.objects.exclude(pipeline=None).filter(
        pipeline=run.pipeline_id,
        created_at__lt=run.created_at,
        id__in=RunTotals.objects.values("run"),
    )
    return list(earlier.only("id", "file_name", "created_at")[:_EARLIER_RUNS])


def earlier_run(id: str) -> Run:
    if (run := Run.objects.filter(id=id).first()) is None:
        raise Refusal(f"There is no run {quoted(id)} to compare with.", "unknown_run")
    return run


def total_and_rerun(run: Run, by: Sequence[str], summed: Sequence[str]) -> Run:
    """Give the run's pipeline those totals, and run the file again to get them."""
    if not (by or summed):
        raise Refusal("Name a field to group by, or one to add up.")
    return change_and_rerun(run, totals={"by": list(by), "sum": list(summed)})


def _places(wanted: Sequence[str], fields: list[str]) -> list[int]:
    for name in wanted:
        if find_name(name, fields) is None:
            problem = f"That run's totals have no field {quoted(name)}."
            raise Refusal(f"{problem} {suggest_name(name, fields)}".strip(), "no_field")
    return [fields.index(find_name(name, fields) or name) for name in wanted]
