"""What a run missed, why it gave a value, and what a change would do to it."""
