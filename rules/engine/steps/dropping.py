"""The drop rule."""

from lookupsite.tabular.arrays import Mask
from rules.engine.fields import Fields
from rules.engine.steps.base import Effect


class DropStep:
    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        return Effect(active, drops=True)
