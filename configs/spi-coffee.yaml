# Which countries' coffees really differ?
# The data do not ship with fa. Get data/arabica_data_cleaned.csv from github.com/jldbc/coffee-quality-database, then:
# fa spi arabica_data_cleaned.csv -c configs/spi-coffee.yaml
columns: Aroma:Sweetness
factors: 1
group_by: Country.of.Origin  # spi-paper.yaml averages instead, which ignores the number of lots
compare: pairwise
