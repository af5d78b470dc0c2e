"""Rotation from many starts."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.arrays import Array, diagonal, random_orthonormal
from fa_cli.core.parallel import SERIAL, Workers
from fa_cli.core.rotation.criteria import Rotation, inner, lp


@dataclass(frozen=True)
class RotatedStack:
    loadings: Array
    factor_correlations: Array
    matrix: Array
    criterion: Array
    converged: Array
    iterations: Array


@dataclass(frozen=True)
class Rotated:
    loadings: Array
    factor_correlations: Array
    matrix: Array
    criterion: float
    converged: bool
    iterations: int
    starts: int
    starts_at_best: int
    optima: Array


def _descend(columns, function, oblique, rows, scale, tol, max_iter):  # type: ignore
    eye = np.eye(rows.shape[1])

    def at(columns, rows):  # type: ignore
        if oblique:
            inverse = np.linalg.inv(rows)
            phi = inverse.mT @ inverse
            size = np.sqrt(diagonal(phi))
            rows, phi = rows * size[:, :, None], phi / size[:, :, None] / size[:, None, :]
        loadings = rows @ columns
        value, gradient = function(loadings)
        cross = gradient @ loadings.mT / scale
        return rows, value / scale, cross - diagonal(cross)[:, None, :] * phi if oblique else cross - cross.mT

    rows, value, gradient = at(columns, rows)
    out, done, count = rows.copy(), np.zeros(len(rows), bool), np.full(len(rows), max_iter)
    live, step, bar = np.arange(len(rows)), np.ones(len(rows)), value.copy()
    for iteration in range(max_iter + 1):
        norm = inner(gradient, gradient)
        if (stop := norm < tol**2).any():
            out[live[stop]], done[live[stop]], count[live[stop]] = rows[stop], True, iteration
            live, rows, gradient, step, bar, norm = (a[~stop] for a in (live, rows, gradient, step, bar, norm))
            columns = columns[~stop] if columns.ndim == 3 else columns
            if not len(live):
                break
        step = np.minimum(step, 0.7 / np.sqrt(norm))
        move = -step[:, None, None] * gradient
        moved = rows + move @ rows if oblique else 2 * np.linalg.solve(eye - move / 2, rows) - rows
        moved, value, new = at(columns, moved)
        good = value <= bar - 1e-4 * step * norm + 1e-13
        change = new - gradient
        sy = inner(move, change)
        spectral = sy / (inner(change, change) + 1e-300) if iteration % 2 else step**2 * norm / (np.abs(sy) + 1e-200)
        step = np.where(good, np.where(sy > 0, spectral, 4 * step), step / 4)
        bar = np.where(good, 0.9 * bar + 0.1 * value, bar)
        rows, gradient = np.where(good[:, None, None], moved, rows), np.where(good[:, None, None], new, gradient)
    out[live] = rows
    return out, done, count


def rotate_stack(
    loadings: Array, rotation: Rotation, starts: Array, *, tol: float = 1e-9, max_iter: int = 5000
) -> RotatedStack:
    p, m = loadings.shape[-2:]
    lengths = np.linalg.norm(loadings, axis=-1, keepdims=True)
    unit = loadings / np.where(lengths > 0, lengths, 1) if rotation.kaiser else loadings
    square = float((unit**2).sum(axis=-1).mean())
    function, argument = rotation.criterion.function, rotation.argument(p, m)
    degree = argument if function is lp else rotation.criterion.degree
    rows, count = starts.mT, 0
    for extra in [(square * 10.0**-k,) for k in (2, 4, 6, 8)] if function is lp else [()]:
        rows, done, steps = _descend(  # type: ignore
            np.ascontiguousarray(unit.mT), lambda x: function(x, argument, *extra), rotation.oblique, rows,
            p * square ** (degree / 2), max(tol, 1e-5) if extra else tol, max_iter,
        )
        count += steps
    phi = np.linalg.inv(rows @ rows.mT) if rotation.oblique else np.tile(np.eye(m), (len(rows), 1, 1))
    return RotatedStack(loadings @ rows.mT, phi, rows.mT, function(rows @ unit.mT, argument)[0], done, np.asarray(count))


def rotate(
    loadings: Array,
    rotation: Rotation,
    *,
    rng: np.random.Generator,
    starts: int = 30,
    tol: float = 1e-9,
    max_iter: int = 5000,
    workers: Workers = SERIAL,
) -> Rotated:
    m = loadings.shape[1]
    begin = np.concatenate([np.eye(m)[None], random_orthonormal(rng, starts - 1, m, m)])
    found = rotate_stack(loadings, rotation, begin, tol=tol, max_iter=max_iter)
    order = found.criterion.argsort()
    values, best = found.criterion[order], order[0]
    gap = 1e-5 * abs(values[0]) + 1e-12
    return Rotated(
        found.loadings[best], found.factor_correlations[best], found.matrix[best], float(values[0]),
        bool(found.converged[best]), int(found.iterations[best]), starts, int((values <= values[0] + gap).sum()),
        found.matrix[order[np.diff(values, prepend=-np.inf) > gap]],
    )
