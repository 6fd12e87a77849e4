"""The one engine behind files, events, previews and explanations. It knows no Django."""
