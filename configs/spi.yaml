# Which judges really differ in how lawyers rated them, and who may be the best?
# fa spi -c configs/spi.yaml
data: ../sample_data/judges.csv
columns: INTG:RTEN  # CONT counts contacts, and is no rating
factors: 1
compare: best
level: 0.95
