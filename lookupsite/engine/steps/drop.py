"""The drop rule."""

from lookupsite.engine.columns.arrays import Mask
from lookupsite.engine.steps.base import Effect
from lookupsite.engine.steps.fields import Fields


class DropStep:
    def apply(self, fields: Fields, active: Mask | None) -> Effect:
        return Effect(active, drops=True)
