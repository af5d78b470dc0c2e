"""Confirmatory models: one table of parameters, fitted to one or more groups by likelihood or least squares."""
