"""The drop rule: the records that pass its filter are left out of the result."""

from lookupsite.engine.columns.arrays import Mask
from lookupsite.engine.documents.document import DropRule
from lookupsite.engine.steps.base import Effect, Step
from lookupsite.engine.steps.fields import Fields


class DropStep(Step[DropRule]):
    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        return Effect(active, drops=True)
