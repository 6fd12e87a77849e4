"""What a version is to be made from. It is stored with the version, for a worker to follow."""

from typing import Any, Literal, Protocol

import msgspec
from msgspec.structs import replace

from lookupsite.engine.formats.options import FileOptions

MODES = ("replace", "merge", "update")
Mode = Literal["replace", "merge", "update"]
DUPLICATES = ("first", "last", "keep", "fail")

Cells = dict[str, str]


class RowChange(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row, named by its `id` in the version that the editor saw or by its `key` cells."""

    id: int | None = None
    key: Cells | None = None
    cells: Cells = {}


class Changeset(msgspec.Struct, frozen=True, omit_defaults=True):
    seen: int | None = None  # the number of the version whose rows the ids count
    add: list[Cells] = []
    update: list[RowChange] = []
    delete: list[RowChange] = []
    put: list[Cells] = []  # updates the row with that key, or else adds one
    widen: list[str] = []  # columns that become text, for cells that do not fit their types
    overwrite: bool = False  # also where somebody else has since changed the same cell
    resolved: dict[str, Literal["mine", "theirs"]] = {}  # by the id of a clash that was shown
    checks_keys: bool = False  # rows named by key were read in `seen` too, so they can clash
    # Columns change first, so the rows above name them as they are afterwards.
    add_columns: list[str] = []
    rename_columns: dict[str, str] = {}
    drop_columns: list[str] = []

    @property
    def alters_columns(self) -> bool:
        return bool(self.add_columns or self.rename_columns or self.drop_columns)

    def names_after(self, names: list[str]) -> list[str]:
        kept = [self.rename_columns.get(n, n) for n in names if n not in self.drop_columns]
        return kept + self.add_columns

    @property
    def fits_the_editor(self) -> bool:
        """Whether it names rows as the lookup's page does."""
        by_id = all(change.id is not None for change in (*self.update, *self.delete))
        return bool(self) and self.seen is not None and by_id and not self.put

    def __bool__(self) -> bool:
        return len(self) > 0 or self.alters_columns

    def __len__(self) -> int:
        """How many rows it changes."""
        return len(self.add) + len(self.update) + len(self.delete) + len(self.put)


class TemplatePart(msgspec.Struct, frozen=True):
    """The rows of a template file that belong to one lookup."""

    # Each of the lookup's columns, and the file's that fills it. PostgreSQL would sort a dict.
    columns: list[tuple[str, str]]
    type_column: str | None
    spellings: list[str]  # of this lookup's name in that column

    @property
    def headers(self) -> list[str]:
        return [*filter(None, [self.type_column]), *(header for _, header in self.columns)]


class ImportSpec(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is left empty is taken from the version that this one is built on."""

    key: list[str] = []
    types: dict[str, str] = {}
    mode: Mode = "replace"
    duplicates: Literal["first", "last", "keep", "fail"] | None = None
    duplicates_once: bool = False  # the choice is for this file, and later ones do not inherit it
    empty_values: list[str] | None = None
    options: FileOptions = FileOptions()
    template: TemplatePart | None = None
    changes: Changeset | None = None  # in place of a file
    hold: bool = False
    scheduled: bool = False  # nobody is watching, so a suspect result is held and mailed about
    retry_of: int | None = None  # the number of the failed version that this one fixes
    restores: int | None = None  # in place of a file: the number of a version to go back to

    @property
    def kept_rows(self) -> str | None:
        """Which rows of a repeated key stay, unless one is to fail the version."""
        return None if self.duplicates == "fail" else self.duplicates

    @property
    def is_partial(self) -> bool:
        """Whether it changes some rows of another version, and does not replace them all."""
        return self.mode != "replace" or self.changes is not None

    def completed(self, earlier: "Earlier | None") -> "ImportSpec":
        """With what it leaves empty taken from an earlier version."""
        if earlier is None:
            return self
        return replace(
            self,
            key=self.key or earlier.key,
            duplicates=self.duplicates or earlier.duplicates or None,
            empty_values=earlier.empty_values if self.empty_values is None else self.empty_values,
        )

    def with_fixes(self, fixes: "ImportSpec", overwrite: bool) -> "ImportSpec":
        """With all that `fixes` says laid over it."""
        said = {name: getattr(fixes, name) for name in msgspec.to_builtins(fixes)}
        said["types"] = self.types | fixes.types
        said["options"] = replace(self.options, **msgspec.to_builtins(fixes.options))
        if fixes.duplicates:
            said["duplicates_once"] = fixes.duplicates_once
        if self.changes is not None:
            said["changes"] = replace(self.changes, overwrite=overwrite)
        return replace(self, scheduled=False, **said)


class Earlier(Protocol):
    key: Any
    duplicates: Any
    empty_values: Any
