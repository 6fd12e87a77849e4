"""The step of each rule type. A new type is a struct in `Rule`, a module, and a line here."""

from typing import Any

from lookupsite.engine.documents.document import DropRule, ExtractRule, LookupRule, Rule, SetRule
from lookupsite.engine.steps.base import Step
from lookupsite.engine.steps.drop import DropStep
from lookupsite.engine.steps.extract import ExtractStep
from lookupsite.engine.steps.formula import FormulaStep
from lookupsite.engine.steps.lookup import LookupStep
from lookupsite.engine.steps.set import SetStep
from lookupsite.engine.steps.split import SplitStep

STEPS: dict[type[Rule], type[Step[Any]]] = {
    LookupRule: LookupStep,
    ExtractRule: ExtractStep,
    SetRule: SetStep,
    DropRule: DropStep,
}


def step_class(rule: Rule) -> type[Step[Any]]:
    if isinstance(rule, SetRule) and rule.formula is not None:
        return FormulaStep
    if isinstance(rule, LookupRule) and rule.pick == "split":
        return SplitStep
    return STEPS[type(rule)]
