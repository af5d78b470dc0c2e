"""Simultaneous prediction intervals for factor scores (Wang, Tanaka and Hui)."""
