# Rules for: fa check DATA --baseline RESULT --rules configs/checks.yaml
# They suit: fa efa sample_data/bfi.csv -m 5 --columns A1:O5
converged: true
no_heywood: true
min_rows: 300
min_kmo: 0.7
max_rmsea: 0.07
max_srmr: 0.05
min_communality: 0.1
min_loading: 0.3
max_cross_loading: 0.45

# Each set must have its largest loadings on one factor, and no two sets on the same one.
together:
  agreeableness: A1:A5
  conscientiousness: C1:C5
  extraversion: [E1, E2, E4, E5]  # E3 loads as much on two other factors
  neuroticism: [N1:N3, N5]  # N4 loads as much on extraversion
  openness: [O1:O3, O5]  # and so does O4

# With --baseline, rules such as these can be added:
# min_congruence: 0.85
# max_factor_mean_change: 0.5
