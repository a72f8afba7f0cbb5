"""Every other way in, at a usual size and at ten times it."""

import io
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.figure
import numpy as np
import polars as pl
from processes import python
from race import best, milliseconds
from sets import clustered, generated, uniform

import nearkin
from nearkin import plot
from nearkin.report import render


def table(size, seed=0):
    """Six numbers and two categories, with a label that depends on three of them."""
    rng = np.random.default_rng(seed)
    numbers, kind = clustered(rng, (size, 6)), rng.integers(0, 8, size)
    score = numbers[:, 0] + numbers[:, 1] + kind + rng.normal(size=size)
    return pl.DataFrame(numbers).with_columns(
        kind=np.array(list("abcdefgh"))[kind],
        place=np.char.add("p", rng.integers(0, 200, size).astype(str)),
        label=np.array(["low", "middle", "high"])[np.digitize(score, [0, 6])],
    )


def drawn(draw):
    figure = matplotlib.figure.Figure()
    draw(figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def jobs(scale, folder):
    """Each job's name, with what grows and from what, and the call to time."""
    points = generated(uniform, 100_000 * scale, 2, 10_000 * scale)
    knn = nearkin.KNeighborsClassifier().fit(points.rows, (points.rows[:, 0] * 246).astype(int))
    frame, new = table(10_000 * scale), table(100_000 * scale, 1)
    model, file = nearkin.fit(frame, "label"), Path(folder, "model.nkin")
    usual = nearkin.fit(table(10_000), "label")
    return {
        "`classify`, 100,000 rows": lambda: nearkin.classify(points.queries[0], points.rows, points.labels),
        "`explain`, 10,000 queries": lambda: knn.explain(points.queries),
        "`predict_proba`, 246 classes, 10,000 queries": lambda: knn.predict_proba(points.queries),
        "`kneighbors`, 10,000 queries": lambda: knn.kneighbors(points.queries),
        "`nearkin.fit`, 10,000 rows": lambda: nearkin.fit(frame, "label"),
        "`Model.predict` for one row, 10,000 rows": lambda row=new[:1]: model.predict(row),
        "`Model.predict`, 100,000 queries": lambda: usual.predict(new),
        "`Model.explain`, 100 queries": lambda: usual.explain(new[: 100 * scale]),
        "`evaluate`, 10,000 rows": model.evaluate,
        "`audit`, 10,000 rows": model.audit,
        "`save`, 10,000 rows": lambda: model.save(file),
        "`load`, 10,000 rows": lambda: nearkin.load(file),
        "`plot.scatter`, 100,000 points": lambda: drawn(lambda ax: plot.scatter(points.rows, points.labels, ax=ax)),
        "`plot.regions`, 10,000 rows": lambda: drawn(lambda ax: plot.regions(model, ax=ax)),
        "The report, 10,000 rows": lambda: render(model),
    }


def everyday_jobs(scale, folder):
    frame, words = table(10_000 * scale).with_row_index("id"), np.random.default_rng(0).zipf(1.3, (10_000 * scale, 12))
    model = nearkin.fit(frame, "label", id="id")
    notes = [" ".join(f"w{word}" for word in row) for row in words + (frame["label"] == "low").to_numpy()[:, None]]
    half, sheet, saved = (Path(folder, name) for name in ("half.csv", "half.xlsx", "model.nkin"))
    frame.with_columns(pl.when(pl.col("id") % 2 == 0).then("label")).write_csv(half)
    model.save(saved)

    def command(*arguments):
        return partial(python, "-m", "nearkin", *arguments)

    return {
        "`fit` to a number": lambda: nearkin.fit(frame, target="column_0", id="id"),
        "`fit` with text": lambda: nearkin.fit(
            frame.with_columns(notes=pl.Series(notes)), "label", text=["notes"], id="id"
        ),
        "`similar`": lambda: nearkin.similar(frame, id="id"),
        "`Model.update` of 100 rows": lambda: model.update(add=frame[:100]),
        "`nearkin update`": command("update", saved, "--remove", 7, "-o", Path(folder, "updated.nkin")),
        "`nearkin similar`": command("similar", half, "--id", "id", "-o", Path(folder, "pairs.csv")),
        "Filling in half the labels": command("classify", half, "--label", "label", "-o", Path(folder, "filled.csv")),
        "The same, to xlsx": command("classify", half, "--label", "label", "-o", sheet),
    }


def at_two_sizes(title, make_jobs, _):
    with tempfile.TemporaryDirectory() as folder:
        usual, larger = ({name: best(job, 0.3) for name, job in make_jobs(scale, folder).items()} for scale in (1, 10))
    print(f"\n### {title}\n\n| Work | ms | At ten times the size, ms |\n|---|--:|--:|")
    for name in usual:
        print(f"| {name} | {milliseconds(usual[name])} | {milliseconds(larger[name])} |")


SECTIONS = {
    "interfaces": partial(at_two_sizes, "Other interfaces", jobs),
    "everyday": partial(at_two_sizes, "Everyday jobs on 10,000 rows", everyday_jobs),
}
