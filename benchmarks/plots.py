"""Time `plot.scatter` beside matplotlib's own scatter, from the arrays to a finished PNG."""

import argparse
from functools import partial
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure
from race import best

from nearkin import plot


def ours(ax, points, labels):
    plot.scatter(points, labels, ax=ax)


def one_call_a_class(ax, points, labels, **look):
    """The quick way with matplotlib: a series of one color is stamped, where `c=` would draw each point afresh."""
    for label in np.unique(labels):
        ax.scatter(*points[labels == label].T, **look)


def to_png(draw, points, labels):
    figure = Figure()
    draw(figure.add_subplot(), points, labels)
    figure.savefig(BytesIO(), format="png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    count = parser.parse_args().points
    print(
        "| Points | Classes | nearkin | matplotlib | Ratio | matplotlib, `s=1` | Ratio |\n|---|---|---|---|---|---|---|"
    )
    rng = np.random.default_rng(0)
    for classes in (1, 3, 26, 246):
        labels = rng.integers(0, classes, count)
        points = rng.normal(size=(count, 2)) + 2 * rng.normal(size=(classes, 2))[labels]
        draws = ours, one_call_a_class, partial(one_call_a_class, s=1, linewidths=0)
        own, *others = (best(partial(to_png, draw, points, labels)) for draw in draws)
        cells = " | ".join(f"{other:.2f} s | {other / own:.1f}x" for other in others)
        print(f"| {count:,} | {classes} | {own:.2f} s | {cells} |", flush=True)


if __name__ == "__main__":
    main()
