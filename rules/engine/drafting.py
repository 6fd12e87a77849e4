"""An input's number or date, spelled as a table's column spells its own."""

from lookupsite.tabular import arrays
from lookupsite.tabular.values.dates import DAY, NO_DATE, to_datetime
from lookupsite.tabular.values.numbers import parse_numbers, spell
from rules.engine.inputs import Input


def cell_of(given: Input, type_: str, spelling: str | None) -> str | None:
    """For an input of one value. None if that is not of the type."""
    value = str(given.trimmed[0].as_py())
    if type_ == "number":
        return _number(value, given.numbers().values[0], spelling or ".")
    if type_ in ("date", "datetime"):
        return _date(int(given.moments()[0]), type_)
    return value


def _number(value: str, meant: float, mark: str) -> str | None:
    for plain in (spell(value, "."), spell(value, ",")):
        if parse_numbers(arrays.texts([plain])).values[0] == meant:
            return plain.replace(".", mark)
    return None


def _date(moment: int, type_: str) -> str | None:
    """In ISO 8601, which a column of either order takes."""
    if moment == NO_DATE:
        return None
    if type_ == "date" or moment % DAY == 0:
        return to_datetime(moment).date().isoformat()
    return f"{to_datetime(moment).isoformat()}Z"
