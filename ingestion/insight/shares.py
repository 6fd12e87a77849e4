"""How much of a run's result is mapped: by weight where there is one, and else by rows."""

from dataclasses import dataclass

from ingestion.enriching.review import Summary


@dataclass(frozen=True)
class Mapped:
    field: str
    rows: int
    weight: float | None
    share: float


def share_of(summary: Summary, rows: int, weight: float | None) -> float:
    if summary.total_weight:
        return min((weight or 0) / summary.total_weight, 1.0)
    return rows / max(summary.rows_out, 1)


def mapped_in(summary: Summary) -> list[Mapped]:
    whole = summary.rows_out
    return [
        Mapped(
            field,
            share.rows,
            share.weight if summary.total_weight else None,
            # Sums of floats drift, so a whole share is told by its rows.
            1.0 if share.rows == whole else share_of(summary, share.rows, share.weight),
        )
        for field, share in summary.coverage.items()
        if whole
    ]
