"""`fa scale` against psych's `alpha`, which gives neither omega nor percentiles, and its memory on long files."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fa_cli
from benchmarks.harness import FA, Row, in_r, process, timed
from tests.data import SAMPLES, items
from tests.item_data import shaped_rows


def against_psych(workload, frame, keys):
    def work():
        result = fa_cli.scale(frame, keys=keys)
        return result.reliability, result.item_statistics, result.scores, result

    seconds, (reliability, *_, result) = timed(work, 3)
    spelt = {
        key.name: ["-" * (sign < 0) + name for name, sign in zip(key.variables, key.signs, strict=True)]
        for key in result.fit.scales
    }
    peer = in_r("scale.R", ["psych"], rows=frame.to_numpy(), names=list(frame), keys=spelt)
    quality = f"alpha within {np.abs(reliability['alpha'] - peer['alpha']).max():.0e}" if peer else ""
    return Row("Scales, from a DataFrame", workload, seconds, "psych", peer and peer["seconds"], quality, 5)


def rows():
    rng = np.random.default_rng(0)
    yield against_psych("bfi, 5 scales of 5", items("bfi"), SAMPLES / "bfi-keys.yaml")
    frame = pd.DataFrame(shaped_rows(rng, "symmetric", 20_000, 12, 10, missing=0.02) + 1).add_prefix("q")
    yield against_psych("20,000 rows, 10 scales of 12", frame, {k: f"q{12 * k}:q{12 * k + 11}" for k in range(10)})
    with tempfile.TemporaryDirectory() as name:
        for count in (250_000, 1_000_000, 4_000_000):
            items("bfi").astype("Int8").sample(count, replace=True, random_state=0).to_csv(
                path := Path(name, "rows.csv"), index=False
            )
            seconds, memory = process(FA, "scale", path, "--keys", SAMPLES / "bfi-keys.yaml", "-o", Path(name, "out"))
            yield Row("Scales, from CSV to scores and percentiles", f"{count:,} x 25", seconds, megabytes=memory)
