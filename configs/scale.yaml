# fa scale -c configs/scale.yaml
data: ../sample_data/bfi.csv
keys: ../sample_data/bfi-keys.yaml
scores: sum
min_answered: 4
