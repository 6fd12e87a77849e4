"""Running rules that are not saved yet on a pipeline's sample."""

from collections.abc import Sequence

from msgspec.structs import replace

from enrichment.finding import find_lookup
from lookupsite.errors import Refusal
from rules.checking import check
from rules.engine.document import LookupRule, Rule
from rules.engine.plan import Outcome, Plan, compile_plan, enrich_block
from rules.models import Pipeline
from rules.preparing import NotIndexed, quick_tables
from rules.samples import records_of


class Trial:
    """`rule` in the place that it would have, after the first `position` rules of the pipeline."""

    def __init__(self, pipeline: Pipeline, rule: Rule, position: int | None) -> None:
        if isinstance(rule, LookupRule):
            find_lookup(rule.lookup)  # a saved rule may keep a removed lookup, but cannot run
        saved = pipeline.snapshot
        earlier = [
            each
            for each in saved.document.rules[:position]
            if each.enabled and (not isinstance(each, LookupRule) or saved.version_of(each))
        ]
        document = saved.with_rules([*earlier, replace(rule, enabled=True)]).document
        snapshot = check(document, pipeline).snapshot
        *self._earlier, self.rule = snapshot.document.rules
        self._snapshot, self.tables = snapshot, quick_tables(snapshot)
        self.block = records_of(pipeline).block()

    def plan(self, rules: Sequence[Rule]) -> Plan:
        document = self._snapshot.with_rules([*self._earlier, *rules]).document
        try:
            return compile_plan(document, self.tables)
        except NotIndexed:
            raise Refusal(
                "This table is too large to index for a preview. Save the rule: once it is "
                "prepared, the preview works.",
                "not_indexed",
            ) from None

    def run(self, rules: Sequence[Rule]) -> Outcome:
        return enrich_block(self.plan(rules), self.block)

    def matches(self, rule: LookupRule) -> int:
        """How many records a variant of the rule matches. One that cannot run matches none."""
        try:
            return self.run([rule]).counts[-1].matched
        except Refusal:
            return 0
