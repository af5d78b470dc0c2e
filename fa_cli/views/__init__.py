"""A Result as people see it: terminal summary, plots and HTML."""
