# fa rotate -c configs/rotate.yaml
# `data` is a table of loadings or a result folder. Paths are relative to this file, and flags win over it.
data: ../sample_data/box.csv
rotation: geomin
oblique: true
rotation_parameter: 0.01
