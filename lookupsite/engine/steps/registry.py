"""The step of each rule type. A new type is a struct in `Rule`, a module, and a line here."""

from typing import Any

from lookupsite.engine.documents.document import DropRule, ExtractRule, LookupRule, Rule, SetRule
from lookupsite.engine.steps.base import Step
from lookupsite.engine.steps.drop import DropStep
from lookupsite.engine.steps.extract import ExtractStep
from lookupsite.engine.steps.lookup import LookupStep
from lookupsite.engine.steps.set import SetStep

STEPS: dict[type[Rule], type[Step[Any]]] = {
    LookupRule: LookupStep,
    ExtractRule: ExtractStep,
    SetRule: SetStep,
    DropRule: DropStep,
}
