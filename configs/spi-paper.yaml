# The analysis of Wang, Tanaka and Hui: the countries' average cupping scores, under their Gaussian model.
# The data do not ship with fa: see spi-coffee.yaml, which also counts each country's lots. Then:
# fa spi arabica_data_cleaned.csv -c configs/spi-paper.yaml
columns: Aroma:Sweetness
factors: 1  # for their two factors, add -m 2 --force
average_by: Country.of.Origin
rotation: corner
response: normal
correlated_errors: false
as_is: true  # keeps the lot whose scores are all 0
