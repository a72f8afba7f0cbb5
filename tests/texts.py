"""Small tables with text, embeddings and places in them."""

import numpy as np
import polars as pl

MERCHANTS = {
    "food": ["PRET A MANGER", "GREGGS BAKERY", "WAGAMAMA NOODLES"],
    "travel": ["TRAINLINE TICKETS", "UBER TRIP", "EASYJET AIRLINE"],
    "bills": ["THAMES WATER", "OCTOPUS ENERGY", "VODAFONE MOBILE"],
}
TOWNS = ["LONDON", "LEEDS", "BRISTOL", "YORK", "BATH"]


def payments(rows, seed=0, merchants=MERCHANTS):
    """Only the merchant, inside `description`, tells the `kind`."""
    random = np.random.default_rng(seed)
    kinds = random.choice(list(merchants), rows)
    descriptions = [
        f"{random.choice(merchants[kind])} {random.integers(9999)} {random.choice(TOWNS)}" for kind in kinds
    ]
    return pl.DataFrame({"description": descriptions, "amount": random.normal(30, 8, rows).round(2), "kind": kinds})


def gibberish(rows, seed=0, words=2, letters="abcdefghiklmnoprstuvy"):
    random = np.random.default_rng(seed)
    return [" ".join("".join(random.choice(list(letters), 6)) for _ in range(words)) for _ in range(rows)]
