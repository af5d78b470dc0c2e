"""Sizes past which `fa` refuses at once, or leaves a table out."""

MOST_FACTORS = 200
MOST_VARIABLES_IN_MATRIX = 10_000
"""For methods that hold a p x p matrix."""
MOST_VARIABLES_WRITTEN_SQUARE = 1_000
"""Past this, results leave out their p x p tables."""
MOST_VARIABLES_WITH_INFLUENCES = 500
"""For the corrected test of any S but Pearson's on complete rows, which takes p³ for each row."""
MOST_STARTS = 100_000
MOST_DRAWS = 1_000_000
MOST_CONFIG_BYTES = 1_000_000
MOST_REPEATED_ROWS = 100_000_000
"""The sum of frequency weights."""
MOST_GROUPS = 200
MOST_MODEL_TERMS = 20_000
MOST_MODEL_ENTRIES = 6_000
"""Of a confirmatory model, over all groups: its free and fixed parameters, whose information is a square matrix."""
MOST_ORDINAL_MODEL_ITEMS = 200
"""For WLSMV, which holds the derivatives of every correlation in every parameter."""
MOST_GRID_CELLS = 2_500
MOST_LOADINGS_IN_GRID = 100_000_000
"""Cells x variables x factors, all of which a penalized path holds at once."""
MOST_LOADINGS_IN_SEARCH = 50_000_000
"""Starts x cardinalities x variables x factors, all of which a sparse search may hold at once."""
MOST_WORK_IN_SEARCH = 5e11
"""Fits x variables³ in a sparse search. Each fit takes a few eigendecompositions of a p x p matrix."""
