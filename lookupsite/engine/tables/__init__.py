"""Stored tables of any size: building, changing, comparing and searching them."""
