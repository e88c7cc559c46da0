"""From a table, a log or a model's configuration to a list of problems."""
