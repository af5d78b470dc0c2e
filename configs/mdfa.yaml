# fa mdfa -c configs/mdfa.yaml
# Keys are the long options with underscores. Paths are relative to this file, and flags win over it.
data: ../sample_data/holzinger.csv
columns: x1:x9
factors: 3
rotation: varimax
