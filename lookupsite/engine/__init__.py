"""The engine: reading files, keeping tables and applying rules. It needs no Django."""
