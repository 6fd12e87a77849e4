"""Shares, as every page and mail shows them."""


def percent(share: float) -> str:
    """Never 100% while something is missing, and never 0% while something is there."""
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{100 if share >= 1 else min(round(100 * share, 1), 99.9):g}%"


def match_rate(matched: int, unmatched: int) -> float | None:
    """None if nothing was looked up."""
    return matched / (matched + unmatched) if matched or unmatched else None
