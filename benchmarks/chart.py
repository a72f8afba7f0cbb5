"""Draw the README's chart: python benchmarks/chart.py fashion_mnist.npz docs/images/speed.png"""

import sys
from functools import partial
from pathlib import Path

import faiss
import large
import sets
from matplotlib.figure import Figure
from race import best, once
from sklearn.neighbors import NearestNeighbors

SIZES = (300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 630_000)
# A library is not timed on more rows once it has taken this long.
PATIENCE = 20


def seconds(work):
    first = once(work)
    return best(work, 0.2, 1) if first < 15 else first


def main():
    table = large.shifted([sets.read(Path(sys.argv[1]))], 1)
    ax = Figure((6.4, 3.8), layout="constrained").add_subplot(
        xscale="log", yscale="log", xlabel="rows", ylabel="seconds"
    )
    timers = {
        "nearkin, exact": lambda rows: seconds(partial(large.ours, rows, rows, None)),
        "nearkin, recall=0.99": lambda rows: seconds(partial(large.ours, rows, rows, 0.99)),
        "scikit-learn": lambda rows: seconds(lambda: NearestNeighbors(n_neighbors=large.K).fit(rows).kneighbors(rows)),
        "faiss flat": lambda rows: seconds(partial(faiss.knn, rows, rows, large.K)),
        "pynndescent at 0.99": lambda rows: large.descent_time(
            rows, rows, large.ours(rows, rows[: large.SAMPLE], None)
        ),
    }
    for name, timer in timers.items():
        times = []
        for size in SIZES:
            if not times or times[-1] < PATIENCE:
                times.append(timer(table[:size]))
        print(name, [f"{each:.3g}" for each in times], flush=True)
        ax.plot(
            SIZES[: len(times)], times, "o-", label=name, linewidth=3 if name.startswith("nearkin") else 1, markersize=4
        )
    ax.set_title("Each row's 15 nearest, 50 columns, two cores")
    ax.legend(frameon=False)
    ax.figure.savefig(sys.argv[2], dpi=110)


if __name__ == "__main__":
    main()
