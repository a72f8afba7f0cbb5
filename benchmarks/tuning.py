"""The speed of tuning: choosing k beside a grid search, and a whole fit beside a random forest.

    python benchmarks/tuning.py DATA

DATA holds bench/letter.npz, tables/penguins.csv and tables/adult-train.csv. Every entrant has all cores.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import encoder
from race import best, heading, once, report
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import nearkin
from nearkin.tuning import Classes

KS, WEIGHTINGS = list(range(1, 31)), ["uniform", "distance"]


def choose_k(rows, labels):
    grid = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": KS, "weights": WEIGHTINGS}, cv=5, n_jobs=-1)
    theirs = once(lambda: grid.fit(rows, labels))

    classes, codes = np.unique(labels, return_inverse=True)
    target = Classes(codes, len(classes))

    def choose(count):
        scored = np.random.default_rng(0).permutation(len(rows))[:count]
        return min(target.leave_one_out(rows, "euclidean", scored, KS, WEIGHTINGS), key=lambda score: score.loss)

    for count in sorted({len(rows), min(len(rows), 2000)}):
        chosen = choose(count)
        work = f"letter, scoring {count:,} rows: k = {chosen.k}, {chosen.weights}"
        peer = "GridSearchCV: k = {n_neighbors}, {weights}".format(**grid.best_params_)
        report(work, best(lambda count=count: choose(count), fewest=3), peer, theirs, 100)


def whole_fit(name, frame, label):
    columns, labels = frame.drop(columns=label), frame[label]
    forest = make_pipeline(encoder(), RandomForestClassifier(200, n_jobs=-1, random_state=0))
    mine = best(lambda: nearkin.fit(frame, label=label), seconds=2)
    report(f"fit on {name}", mine, "200 trees", best(lambda: forest.fit(columns, labels), seconds=2), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, help="use only this many rows of each table, for a quick check")
    options = parser.parse_args()
    data, rows = options.data, options.rows

    heading("Tuning")
    whole_fit("penguins", pd.read_csv(data / "tables/penguins.csv", nrows=rows), "species")
    adult = pd.read_csv(data / "tables/adult-train.csv", header=None, na_values="?", skipinitialspace=True, nrows=rows)
    whole_fit("adult", adult.add_prefix("x"), "x14")
    with np.load(data / "bench/letter.npz") as letter:
        choose_k(letter["X"][:rows].astype(np.float64), letter["y"][:rows])


if __name__ == "__main__":
    main()
