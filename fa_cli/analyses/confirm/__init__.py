"""Confirmatory fits: from a stated model and groups of rows to estimates, tests and tables."""
