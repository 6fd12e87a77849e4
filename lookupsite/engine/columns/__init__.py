"""Arrays of text, and what every layer above does with them."""
