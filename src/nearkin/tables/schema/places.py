"""Knowing a latitude and its longitude, by their names and ranges."""

import re
from collections.abc import Collection

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.schema.identifiers import words_of

RANGES = {"latitude": (-90, 90), "longitude": (-180, 360)}
_NAMES = {
    "latitude": {"lat", "lats", "latitude", "latitud", "latitudine", "lattitude", "breitengrad"},
    "longitude": {"lon", "lons", "lng", "long", "longitude", "longitud", "longitudine", "längengrad"},
}


def named_pairs(names: Collection[str]) -> list[tuple[str, str]]:
    """The latitudes and longitudes whose names are otherwise the same, as pickup_lat and pickup_lng are."""
    # First a number counts as a word, to pair lat1 with lon1. Then it is left out, for X5 latitude and X6 longitude.
    pairs = _pairs_among(names, numbers_as=r" \1 ")
    paired = {name for pair in pairs for name in pair}
    return pairs + _pairs_among([name for name in names if name not in paired], numbers_as=" ")


def _pairs_among(names: Collection[str], numbers_as: str) -> list[tuple[str, str]]:
    """`numbers_as` replaces each number in a name before its words are compared."""
    by_other_words: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for name in names:
        words = words_of(re.sub("([0-9]+)", numbers_as, name))
        for kind, spellings in _NAMES.items():
            if not spellings.isdisjoint(words):
                others = tuple(word for word in words if word not in spellings)
                by_other_words.setdefault(others, {"latitude": [], "longitude": []})[kind].append(name)
    return [
        (found["latitude"][0], found["longitude"][0])
        for found in by_other_words.values()
        if len(found["latitude"]) == 1 and len(found["longitude"]) == 1
    ]


def are_degrees(latitudes: Floats, longitudes: Floats) -> bool:
    pairs = zip((latitudes, longitudes), RANGES.values(), strict=True)
    return not any(np.any((values < low) | (values > high)) for values, (low, high) in pairs)
