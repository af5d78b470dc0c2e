# fa efa -c configs/efa.yaml
# Keys are the long options with underscores. Paths are relative to this file, and flags win over it.
data: ../sample_data/bfi.csv
columns: A1:O5
reverse: [A1, C4, C5, E1, E2, O2, O5]
factors: 5
method: ml
rotation: oblimin
scores: ten-berge
bootstrap: 200
