"""A fit by semopy with standard errors and fit measures: `python cfa_semopy.py FILE MODEL` prints seconds and χ²."""

import sys
import time

import pandas as pd
import semopy

rows, times = pd.read_csv(sys.argv[1]), []
while sum(times) < 1:
    began = time.perf_counter()
    model = semopy.Model(sys.argv[2])
    model.fit(rows)
    model.inspect(std_est=True)
    measures = semopy.calc_stats(model)
    times.append(time.perf_counter() - began)
print(min(times), measures["chi2"].iloc[0])
