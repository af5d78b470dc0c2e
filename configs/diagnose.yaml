# fa diagnose -c configs/diagnose.yaml
data: ../sample_data/bfi.csv
columns: A1:O5
reverse: [A1, C4, C5, E1, E2, O2, O5]
correlation: polychoric
missing: pairwise
