# fa vsp -c configs/vsp.yaml
# `data` may also be a Matrix Market file, an .npz file or a row,column,value list.
data: ../sample_data/bfi.csv
columns: A1:O5
factors: 5
standardize: true
rotation: varimax
top: 5
