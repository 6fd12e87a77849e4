"""A small data folder from each release, which all later code must open whole."""
