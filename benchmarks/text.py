"""Text and embeddings, beside their peers.

python benchmarks/text.py DATA           accuracy on the text tables of DATA/jobs, and on DATA/bench/banking_minilm
python benchmarks/text.py DATA --speed   the time to fit banking77, and time and memory for up to a million texts
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import nearkin

SCORED_ROWS = 2500


def score(table, target):
    """The Brier score and accuracy, or the squared error over the variance, on as many of four folds as it takes."""
    losses, right = [], []
    for train, test in KFold(4, shuffle=True, random_state=0).split(table):
        if target.dtype == float:
            estimates = nearkin.TableRegressor().fit(table.iloc[train], target[train]).predict(table.iloc[test])
            losses += list((estimates - target[test]) ** 2 / target.var())
        else:
            model = nearkin.TableClassifier().fit(table.iloc[train], target[train])
            shares = model.predict_proba(table.iloc[test])
            losses += list(((shares - (target[test, None] == model.classes_)) ** 2).sum(axis=1))
            right += list(model.classes_[shares.argmax(axis=1)] == target[test])
        if len(losses) >= SCORED_ROWS:
            break
    return np.mean(losses), np.mean(right) if right else None


def accuracy(folder):
    ratios = []
    for job in json.loads((folder / "jobs/jobs.json").read_text()):
        if job["kind"].startswith("text"):
            table = pd.read_csv(folder / f"jobs/{job['name']}.csv.gz")
            target = table.pop(job["target"]).astype(float if job["kind"].endswith("numbers") else str).to_numpy()
            loss, right = score(table, target)
            peers = {peer: job[peer]["loss"] for peer in ("linear", "catboost") if peer in job}
            ratios.append(loss / min(peers.values()))
            print(f"{job['name']}: loss {loss:.4f}, peers {peers}" + (f", {right:.1%} right" if right else ""))
    print(f"loss over the better peer's, by geometric mean: {np.exp(np.log(ratios).mean()):.3f}")

    data = np.load(folder / "bench/banking_minilm.npz")
    (known, new), (labels, truth) = (np.split(part, [data["n_train"]]) for part in (data["X"].astype("f4"), data["y"]))
    ours = nearkin.fit({"vector": known}, labels=labels).predict({"vector": new})["prediction"].to_numpy()
    plain = max(
        KNeighborsClassifier(k, weights=weights, metric="cosine").fit(known, labels).score(new, truth)
        for k in range(1, 16)
        for weights in ("uniform", "distance")
    )
    print(f"banking_minilm: {np.mean(ours == truth):.1%} right, best plain cosine kNN {plain:.1%}")


def speed(folder):
    table = pd.read_csv(folder / "jobs/banking77.csv.gz")
    terms = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    linear = make_pipeline(terms, LogisticRegression(C=10, max_iter=1000))
    fits = {
        "nearkin": lambda: nearkin.fit(table, "category"),
        "TF-IDF and logistic regression": lambda: linear.fit(table["text"], table["category"]),
    }
    for name, fit in [*fits.items()] * 3:
        start = time.perf_counter()
        fit()
        print(f"fit, {name}: {time.perf_counter() - start:.2f} s")

    with tempfile.TemporaryDirectory() as scratch:
        model, new, answers = (str(Path(scratch) / name) for name in ("model.nkin", "new.csv", "answers.csv"))
        nearkin.fit(table, "category").save(model)
        for rows in (100_000, 1_000_000):
            texts = table["text"].sample(rows, replace=True, random_state=0).reset_index(drop=True)
            (texts + " " + texts.index.astype(str)).rename("text").to_csv(new, index=False)
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-m", "nearkin", "classify", model, new, "-o", answers])
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(f"classify {rows:,} texts: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB")
            Path(answers).unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    (speed if arguments.speed else accuracy)(arguments.data)
