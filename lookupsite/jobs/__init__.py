"""Background work that survives: rows are the truth, and messages only wake workers."""
