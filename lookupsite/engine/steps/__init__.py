"""The steps that run rules. Each rule type has a module, and a line in `registry`."""
