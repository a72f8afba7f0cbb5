"""Accuracy of `nearkin.fit` with default settings, beside its peers, by cross-validation.

    python benchmarks/accuracy.py --jobs FOLDER   loss beside default CatBoost's, on the tables in FOLDER/jobs.json
    python benchmarks/accuracy.py DATA            the tables listed in DATA/tables/accuracy.json
    python benchmarks/accuracy.py DATA --others   tables that played no part in designing the tuning

The peers' figures are those recorded in the JSON file, or are measured where there are none or the folds differ.
jobs.json lists each table's "name" (of a .csv.gz beside it), "target" and "kind": "classes" or "numbers".
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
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
# Of a job's four folds, only as many are used as it takes to score this many rows.
SCORED_ROWS = 2500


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


def fit_ours(frame, target, numbers):
    """Returns a function from rows to probabilities, or to estimates with their lows and highs."""
    model = nearkin.fit(frame.assign(truth=target), **{"target" if numbers else "label": "truth"})
    wanted = ["prediction", "low", "high"] if numbers else [f"probability_{label}" for label in np.unique(target)]
    return lambda rows: model.predict(rows, probabilities=not numbers).select(wanted).to_numpy()


def fit_catboost(frame, target, numbers):
    import catboost

    words = list(frame.select_dtypes(exclude=["number", "bool"]))

    def filled(rows):
        return rows.fillna(dict.fromkeys(words, "missing"))

    kind = catboost.CatBoostRegressor if numbers else catboost.CatBoostClassifier
    model = kind(cat_features=words, verbose=0, allow_writing_files=False).fit(filled(frame), target)
    return lambda rows: model.predict(filled(rows))[:, None] if numbers else model.predict_proba(filled(rows))


def measure(fit, frame, target, numbers):
    """Loss is the Brier score, or the squared error over the target's variance. Seconds are those of one fit."""
    answers, scored, seconds = [], [], []
    classes = np.unique(target)
    for known, held_out in KFold(4, shuffle=True, random_state=0).split(frame):
        start = time.perf_counter()
        predict = fit(frame.iloc[known], target[known], numbers)
        seconds.append(time.perf_counter() - start)
        answer = predict(frame.iloc[held_out])
        # A fold may lack a class.
        answers.append(answer if numbers else answer @ (np.unique(target[known])[:, None] == classes))
        scored.extend(held_out)
        if len(scored) >= SCORED_ROWS:
            break
    answer, truth, figures = np.vstack(answers), target[scored], {"seconds": np.mean(seconds)}
    if not numbers:
        right = truth[:, None] == classes
        log_loss = -np.log(answer[right].clip(1e-15)).mean()
        return figures | {"loss": ((answer - right) ** 2).sum(axis=1).mean(), "log_loss": log_loss}
    if answer.shape[1] > 1:
        figures["coverage"] = np.mean((answer[:, 1] <= truth) & (truth <= answer[:, 2]))
    return figures | {"loss": np.mean((answer[:, 0] - truth) ** 2) / target.var()}


def compare_jobs(folder, timed):
    print("| Table | Rows | Loss | CatBoost's | Ratio | Log loss ratio | Coverage |" + " Fit, s | CatBoost's |" * timed)
    print("|---|" + "--:|" * (6 + 2 * timed))
    jobs, seconds = json.loads((folder / "jobs.json").read_text(encoding="utf-8")), np.zeros(2)
    for kind in ("classes", "numbers"):
        numbers, ratios = kind == "numbers", []
        for job in (job for job in jobs if job["kind"] == kind):
            frame = pd.read_csv(folder / f"{job['name']}.csv.gz")
            target = frame.pop(job["target"]).to_numpy().astype(float if numbers else str)
            own = measure(fit_ours, frame, target, numbers)
            peer = job["catboost"] if "catboost" in job and not timed else measure(fit_catboost, frame, target, numbers)
            ratios.append([own[name] / peer[name] for name in ("loss", "log_loss") if name in own])
            cells = [job["name"], f"{len(frame):,}", f"{own['loss']:.4f}", f"{peer['loss']:.4f}"]
            cells += [f"{ratio:.2f}" for ratio in ratios[-1]] + (["", f"{own['coverage']:.1%}"] if numbers else [""])
            if timed:
                seconds += own["seconds"], peer["seconds"]
                cells += [f"{own['seconds']:.2f}", f"{peer['seconds']:.2f}"]
            print(f"| {' | '.join(cells)} |", flush=True)
        if ratios:
            means = [f"**{mean:.3f}**" for mean in np.exp(np.log(ratios).mean(axis=0))]
            print(f"| **{kind.title()}** | | | | {' | '.join(means)} |{' |' * (1 + numbers + 2 * timed)}")
    if timed:
        print(f"\nFitting takes {seconds[0]:.1f} s in all, {seconds[0] / seconds[1]:.2f} of CatBoost's time")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds tables/, published/ and bench/, or jobs.json")
    parser.add_argument("--jobs", action="store_true", help="compare with CatBoost")
    parser.add_argument("--time", action="store_true", help="with --jobs, run CatBoost afresh and time both")
    parser.add_argument("--others", action="store_true", help="use the other tables")
    parser.add_argument("--seed", type=int, default=0, help="the shuffle of the folds; figures are recorded for 0")
    options = parser.parse_args()
    warnings.simplefilter("ignore", nearkin.TableWarning)
    if options.jobs:
        return compare_jobs(options.data, options.time)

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
