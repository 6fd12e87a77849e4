"""Telling people how a run ended."""

from collections.abc import Iterator

from django.conf import settings
from django.template.defaultfilters import filesizeformat

from ingestion.display import money
from ingestion.models import Run
from ingestion.services.totals import has_totals, totals_of
from lookupsite.common.percentages import match_rate, percent
from lookupsite.engine.documents.document import is_split
from lookupsite.engine.names import counted, quoted
from lookupsite.engine.runner.totals_files import EMPTY
from lookupsite.files.downloads import link_to
from lookupsite.mail.services import absolute_url, notify
from lookupsite.tenants.scope import page_url

_MOST_FIELDS = 5
_MOST_RULES = 10
_MOST_GROUPS = 5


def announce_result(run: Run) -> None:
    if not (recipients := _recipients(run, trouble=run.rows_rejected > 0)) or run.output is None:
        return
    subject = f"{run.file_name} is enriched"
    paragraphs = [
        f"It has been through {quoted(run.pipeline_name, 200)}, and is ready to download."
    ]
    facts = {"Rows in": f"{run.rows_in:,}", "Rows out": f"{run.rows_out:,}"}
    if len(run.part_rows) > 1:
        facts["Parts"] = f"{len(run.part_rows):,}"
    if run.rows_added:
        facts["Added by splits"] = f"{run.rows_added:,}"
    if run.rows_dropped:
        facts["Dropped by rules"] = f"{run.rows_dropped:,}"
    if run.rows_rejected:
        subject += f", with {counted(run.rows_rejected, 'row')} rejected"
        paragraphs.append(f"{rejects_in_words(run)} The run's page has the line numbers.")
        facts["Rejected"] = f"{run.rows_rejected:,}"
    facts |= _largest_groups(run) if has_totals(run) else {}
    for field, mapped in run.least_mapped[:_MOST_FIELDS]:
        facts[f"Field {quoted(field)}"] = f"{percent(mapped)} mapped, by {run.mapped_by or 'rows'}"
    facts |= list(_lookup_rules(run))[:_MOST_RULES]
    facts["File"] = f"{run.output.name}, {filesizeformat(run.output.size)}"
    facts["Link works for"] = counted(settings.LINK_DAYS, "day")
    if run.delivered_to:
        facts["Written to"] = run.delivered_to
    facts["Details"] = absolute_url(run.get_absolute_url())
    paragraphs += run.notices
    notify(recipients, subject, paragraphs, facts, ("Download file", link_to(run.output)))


def announce_failure(run: Run) -> None:
    recipients = _recipients(run, trouble=True)
    opening = f"{quoted(run.file_name, 255)} could not go through {quoted(run.pipeline_name, 200)}."
    button = "Open the run", absolute_url(run.get_absolute_url())
    notify(recipients, f"The run of {run.file_name} failed", [opening, run.error], button=button)


def rejects_in_words(run: Run) -> str:
    verb = "is" if run.rows_rejected == 1 else "are"
    return f"{counted(run.rows_rejected, 'row')} could not be read and {verb} not in the result."


def _lookup_rules(run: Run) -> Iterator[tuple[str, str]]:
    for rule, counts in zip(run.snapshot.document.rules, run.rules, strict=True):
        if (rate := match_rate(counts["matched"], counts["unmatched"])) is not None:
            split = f"{counted(counts['matched'], 'row')} split"
            yield (
                f"Rule {quoted(rule.name)}",
                split if is_split(rule) else f"{percent(rate)} matched",
            )


def _largest_groups(run: Run) -> dict[str, str]:
    report = totals_of(run)

    def in_words(rows: int, sums: list[str]) -> str:
        pairs = zip(report.stored.sum, sums, strict=True)
        return ", ".join(f"{name} {money(amount)}" for name, amount in pairs) or counted(
            rows, "row"
        )

    total, groups = report.groups.total, report.groups[: _MOST_GROUPS * bool(report.by)]
    facts = {"Total": in_words(total.rows, total.sums)}
    for rank, group in enumerate(groups, 1):
        label = " / ".join(value[:80] or EMPTY for value in group.values)
        facts[f"{rank}. {label}"] = in_words(group.rows, group.sums)
    return facts | {"All totals": absolute_url(page_url("ingestion:totals", run.id))}


def _recipients(run: Run, trouble: bool) -> list[str]:
    """Whoever set up a watch hears only of its troubles."""
    owner = run.arrival.watch.owner if trouble and run.arrival else None
    return [*run.snapshot.document.notify, *(user.email for user in (run.starter, owner) if user)]
