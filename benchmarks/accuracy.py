"""Accuracy of `nearkin.fit` with default settings, beside three peers, by five-fold cross-validation.

    python benchmarks/accuracy.py DATA            the tables listed in DATA/tables/accuracy.json
    python benchmarks/accuracy.py DATA --others   tables that played no part in designing the tuning

The peers' figures are those recorded in accuracy.json, or are measured where there are none or the folds differ.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearkin

GRID = {"n_neighbors": [1, 3, 5, 9, 15, 25], "weights": ["uniform", "distance"], "p": [1, 2]}
PEERS = {
    "knn_default": KNeighborsClassifier(),
    "knn_tuned": GridSearchCV(KNeighborsClassifier(), GRID, cv=3),
    "random_forest": RandomForestClassifier(200, random_state=0),
}
# Larger tables are cut to this many rows, for the grid search's sake.
MOST_ROWS = 3000
NOISE_COLUMNS = 20


def listed_tables(folder):
    """Each table's name, columns, labels and recorded figures."""
    for entry in json.loads((folder / "tables/accuracy.json").read_text(encoding="utf-8")):
        frame = pd.read_csv(folder / "tables" / entry["file"], sep=entry.get("separator", ","))
        labels = frame.pop(entry["label"])
        yield Path(entry["file"]).stem, frame.drop(columns=entry.get("ignore", [])), labels, entry


def other_tables(folder):
    for name in ("iris", "wine", "digits"):
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True), {}
    for path, options in [
        ("tables/adult-train.csv", {}),
        ("tables/processed.cleveland.data", {}),
        ("tables/breast-cancer-wisconsin.data", {"usecols": range(1, 11)}),
        ("published/datingTestSet.txt", {"sep": "\t"}),
        ("published/pendigits.tra", {}),
    ]:
        frame = pd.read_csv(folder / path, header=None, na_values="?", skipinitialspace=True, **options)
        yield cut(Path(path).stem, frame.iloc[:, :-1], frame.iloc[:, -1])
    for path in ("published/esl_vowel", "bench/letter", "bench/cities", "bench/skin", "bench/esl_zip"):
        with np.load(folder / f"{path}.npz") as arrays:
            yield cut(Path(path).name, pd.DataFrame(arrays["X"]), pd.Series(arrays["y"]))


def cut(name, frame, labels):
    rows = np.random.default_rng(0).permutation(len(frame))[:MOST_ROWS]
    return name, frame.iloc[rows].add_prefix("x"), labels.iloc[rows], {}


def ours(frame, labels, folds):
    scores = []
    for train, test in folds:
        model = nearkin.fit(frame.iloc[train], labels=labels[train])
        scores.append(np.mean(model.predict(frame.iloc[test])["prediction"].to_numpy() == labels[test]))
    return 100 * np.mean(scores)


def encoder():
    """Median filling and standardizing for numbers, and one-hot coding for the rest."""
    return make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def theirs(peer, frame, labels, folds):
    return 100 * cross_val_score(make_pipeline(encoder(), peer), frame, labels, cv=folds, error_score="raise").mean()


def print_row(name, figures):
    print(f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds tables/, published/ and bench/")
    parser.add_argument("--others", action="store_true", help="use the other tables")
    parser.add_argument("--seed", type=int, default=0, help="the shuffle of the folds; figures are recorded for 0")
    options = parser.parse_args()

    print("| Table | nearkin | kNN, default | kNN, grid search | Random forest |\n|---|--:|--:|--:|--:|")
    results, notes = [], []
    for name, frame, labels, recorded in (other_tables if options.others else listed_tables)(options.data):
        labels = labels.to_numpy().astype(str)
        folds = list(StratifiedKFold(5, shuffle=True, random_state=options.seed).split(frame, labels))
        figures = [ours(frame, labels, folds)]
        for key, peer in PEERS.items():
            figures.append(recorded[key] if recorded and not options.seed else theirs(peer, frame, labels, folds))
        print_row(name, figures)
        results.append(figures)
        if name == "penguins":
            noise = pd.DataFrame(np.random.default_rng(options.seed).normal(size=(len(frame), NOISE_COLUMNS)))
            noisy = ours(frame.join(noise.add_prefix("noise")), labels, folds)
            notes.append(f"Penguins with {NOISE_COLUMNS} noise columns: {noisy:.2f}")
    print_row("Mean", np.mean(results, axis=0))
    print(f"\nLeast lead over the grid search: {min(row[0] - row[2] for row in results):+.2f}", *notes, sep="\n")


if __name__ == "__main__":
    main()
