"""What a held version would do: each pipeline's latest run is replayed without it and with it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db import transaction
from msgspec import field

from enrichment.models import LookupVersion, VersionStatus
from ingestion.models import Impact
from ingestion.services.rows import replay_of
from lookupsite.engine.columns import arrays
from lookupsite.engine.columns.arrays import Array, Mask, Text
from lookupsite.engine.documents.document import LookupRule, TotalsSpec
from lookupsite.engine.formats.blocks import result_column
from lookupsite.engine.plan import Outcome, compile_plan
from lookupsite.engine.runner.totals import Groups, GroupSums, groups_of, side_by_side
from lookupsite.errors import Conflict
from lookupsite.jobs.models import JobStatus
from lookupsite.jobs.queue import enqueue, progress_of
from rules.models import Pipeline, Snapshot
from rules.services.plans import tables_of
from rules.services.usage import pipelines_following

MOST_EXAMPLES = 5
MOST_MOVES = 20
_CANDIDATES = 100  # in a block, for examples that differ from each other
_LONGEST = 200


class FieldChange(msgspec.Struct):
    field: str
    before: str
    after: str


class ImpactExample(msgspec.Struct):
    line: int
    weight: float | None
    values: list[str]  # that were looked up
    differences: list[FieldChange]


class ImpactGroup(msgspec.Struct):
    records: int = 0
    weight: float | None = None
    examples: list[ImpactExample] = []


class Move(msgspec.Struct):
    values: list[str]
    sums: list[str]  # with the held version
    changes: list[str]


class MovedMoney(msgspec.Struct):
    by: list[str]
    sum: list[str]
    groups: int  # whose sums would change
    largest: list[Move]  # by the size of the change in the first sum


class PipelineImpact(msgspec.Struct):
    """A record counts once: as lost if it loses any match, else as gained, else as changed."""

    records: int = 0
    weight: float | None = None
    weight_field: str | None = None
    changed: ImpactGroup = field(default_factory=ImpactGroup)
    gained: ImpactGroup = field(default_factory=ImpactGroup)
    lost: ImpactGroup = field(default_factory=ImpactGroup)
    moved: MovedMoney | None = None


def compare(effect: PipelineImpact, before: Outcome, after: Outcome, rules: Sequence[int]) -> None:
    """Add one block to `effect`. Examples show the values of `rules`, whose table differs."""
    size, weights = before.fields.block.size, before.weights()
    weights = None if weights is None else _by_row(before, weights)
    everyone = np.ones(size, bool)
    kept = [
        everyone if each.kept is None else _by_row(each, each.kept) > 0 for each in (before, after)
    ]
    cells = _differing_cells(before, after)
    if (kept[0] != kept[1]).any():
        cells["(the record)"] = [arrays.take(arrays.texts(["dropped", "kept"]), k) for k in kept]
    changed = gained = lost = ~everyone
    for old, new in cells.values():
        changed = changed | arrays.to_mask(pc.not_equal(old, new))
    for rule in (rule for rule, each in before.effects.items() if each.lookups):
        (had, missed), (has, misses) = _found(before, rule), _found(after, rule)
        gained, lost = gained | (missed & has), lost | (had & misses)
    present, gained = kept[0] | kept[1], gained & kept[1]  # a dropped record has gained nothing
    _count(effect, present, weights)
    effect.weight_field = None if weights is None else before.plan.document.weight
    for group, records in (
        (effect.lost, lost & present),
        (effect.gained, gained & ~lost & present),
        (effect.changed, changed & ~gained & ~lost & present),
    ):
        _count(group, records, weights)
        chosen = records.nonzero()[0]
        if weights is not None:
            chosen = chosen[np.argsort(-weights[chosen], kind="stable")]
        found = [_example(before, rules, cells, weights, int(n)) for n in chosen[:_CANDIDATES]]
        group.examples = _heaviest([*group.examples, *found])


def _count(total: PipelineImpact | ImpactGroup, records: Mask, weights: Array | None) -> None:
    total.records += int(records.sum())
    if weights is not None:
        total.weight = (total.weight or 0.0) + float(weights[records].sum())


def _found(outcome: Outcome, rule: int) -> tuple[Mask, Mask]:
    """The records that the rule matched, and those that it looked for in vain."""
    matched, active = outcome.matched(rule), outcome.effects[rule].active
    missed = ~matched if active is None else active & ~matched
    return _by_row(outcome, matched) > 0, _by_row(outcome, missed) > 0


def _by_row(outcome: Outcome, values: Array) -> Array:
    """Added up over the parts of each input row, since two versions may split it differently."""
    rows = outcome.fields.rows
    return values if rows is None else np.bincount(rows, values, outcome.fields.block.size)


def _joined(cells: Text, rows: Array | None, size: int) -> Text:
    """One cell for each input row, which lists those of its parts."""
    if rows is None:
        return cells
    offsets = arrays.to_arrow(rows.searchsorted(np.arange(size + 1)))
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets, cells), arrays.texts(["; "])[0])


def _differing_cells(before: Outcome, after: Outcome) -> dict[str, list[Text]]:
    block, changes = before.fields.block, [before.before_drops, after.before_drops]
    cells = {}
    for name in {**changes[0].written, **changes[1].written}:
        old, new = (
            _joined(result_column(block, each, name).cells(), each.rows, block.size)
            if name in each.written or name in block.names
            else arrays.blanks(block.size)
            for each in changes
        )
        if not old.equals(new):
            cells[name] = [old, new]
    return cells


def _example(
    before: Outcome,
    rules: Sequence[int],
    cells: dict[str, list[Text]],
    weights: Array | None,
    record: int,
) -> ImpactExample:
    lookups = (before.effects[rule].lookups for rule in rules if rule in before.effects)
    values: dict[str, None] = {}
    first = record if before.fields.rows is None else before.fields.rows.searchsorted(record)
    for found in filter(None, lookups):
        owner = found.of_record[first]
        queries = (
            np.array([owner]) if found.owners is None else (found.owners == owner).nonzero()[0]
        )
        values |= {_shown(cell): None for each in found.queries.cells(queries[:3]) for cell in each}
    return ImpactExample(
        int(before.fields.block.lines[record]),
        None if weights is None else float(weights[record]),
        list(values),
        [
            FieldChange(_shown(name), _shown(old[record]), _shown(new[record]))
            for name, (old, new) in cells.items()
            if old[record] != new[record]
        ],
    )


def _heaviest(examples: list[ImpactExample]) -> list[ImpactExample]:
    distinct: dict[tuple[str, ...], ImpactExample] = {}
    for example in sorted(examples, key=lambda each: -(each.weight or 0)):
        distinct.setdefault(tuple(example.values), example)
    return list(distinct.values())[:MOST_EXAMPLES]


def _shown(cell: object) -> str:
    """PostgreSQL stores no null character."""
    return str(cell)[:_LONGEST].replace("\0", "\ufffd")


def impacts_of(version: LookupVersion) -> list[tuple[Pipeline, Impact | None]]:
    """One for each pipeline that follows the lookup and has a run. Missing ones are started."""
    if version.status != VersionStatus.HELD:
        message = f"Only a held version has an impact to show, and this one is {version.status}."
        raise Conflict(message, "not_held")
    found = [(each, _impact(version, each)) for each in pipelines_following(version.lookup)]
    impacts = [impact for _, impact in found if impact]
    reported = progress_of(impact.id for impact in impacts)
    for impact in impacts:
        impact.progress = 1.0 if impact.status == JobStatus.DONE else reported.get(impact.id, 0.0)
    return found


def replay_again(version: LookupVersion) -> None:
    Impact.objects.filter(version=version, status=JobStatus.FAILED).delete()
    impacts_of(version)


def effect_of(impact: Impact, on_progress: Callable[[float], None]) -> PipelineImpact:
    snapshot, replay = Snapshot.loads(impact.saved), replay_of(impact.run)
    held = impact.version
    # It lacks what has been saved since it was built, which activating it does not undo.
    base = snapshot.with_version(held.parent) if held.is_behind and held.parent else snapshot
    # Not kept plans: a held version may get another table under the same id.
    plans = [
        compile_plan(s.document, tables_of(s)).at(impact.run.now)
        for s in (base, snapshot.with_version(held))
    ]
    plans = list(map(replay.surveyed, plans))
    money: tuple[TotalsSpec, GroupSums] | None = None
    effect, rules = PipelineImpact(), list(_rules_using(snapshot, held))
    with closing(replay.outcomes(replay.top, *plans)) as outcomes:
        for _, (before, after) in outcomes:
            compare(effect, before, after, rules)
            if spec := _money_in(before, after, rules):
                money = money or (spec, GroupSums(len(spec.by), 2 * len(spec.sum)))
                money[1].add(side_by_side(groups_of(after, money[0]), groups_of(before, money[0])))
            on_progress(replay.progress)
    effect.moved = _moved(money[0], money[1].result()) if money else None
    return effect


def _money_in(before: Outcome, after: Outcome, rules: Sequence[int]) -> TotalsSpec | None:
    """The pipeline's totals, or else its weight by the first field that the version fills."""
    document = before.plan.document
    if not ((spec := before.plan.totals) and spec.sum):
        steps = (stage.step for stage in before.plan.stages if stage.number in rules)
        filled = [output.field for step in steps for output in step.outputs][:1]
        if not (filled and document.weight):
            return None
        spec = TotalsSpec(by=filled, sum=[document.weight])
    fields = [each.fields.name_of(name) for each in (before, after) for name in spec.by + spec.sum]
    return spec if all(fields) else None


def _moved(spec: TotalsSpec, groups: Groups) -> MovedMoney:
    width = len(spec.sum)
    moved = groups.take(np.any([each.signs for each in groups.sums[width:]], axis=0).nonzero()[0])
    largest = moved.take(np.lexsort(tuple(-abs(moved.sums[width].units)))[:MOST_MOVES])
    moves = [
        Move(list(map(_shown, each.values)), each.sums[:width], each.sums[width:])
        for each in largest[:]
    ]
    return MovedMoney(spec.by, spec.sum, len(moved), moves)


def _impact(version: LookupVersion, pipeline: Pipeline) -> Impact | None:
    done = pipeline.runs.filter(status=JobStatus.DONE, input__isnull=False)
    if (run := done.defer("saved", "spec_data").first()) is None:
        return None
    wanted = {"version": version, "run": run, "fingerprint": pipeline.fingerprint}
    if (impact := Impact.objects.filter(**wanted).first()) is None:
        with transaction.atomic():
            impact, is_new = Impact.objects.get_or_create(
                **wanted, defaults={"saved": pipeline.saved}
            )
            if is_new:
                enqueue("runs.impact", impact.id, size=run.file_size)
    impact.run = run
    return impact


def _rules_using(snapshot: Snapshot, version: LookupVersion) -> Iterator[int]:
    for position, rule in enumerate(snapshot.document.rules):
        used = snapshot.version_of(rule) if isinstance(rule, LookupRule) else None
        if used and used.lookup_id == version.lookup_id and not used.pinned:
            yield position
