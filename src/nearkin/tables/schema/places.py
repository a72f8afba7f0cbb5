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
    pairs: list[tuple[str, str]] = []
    # A number is a word of its own, for lat1 and lon1. Then it does not count, for X5 latitude and X6 longitude.
    for number in (r" \1 ", " "):
        found: dict[tuple[str, ...], dict[str, list[str]]] = {}
        for name in (name for name in names if not any(name in pair for pair in pairs)):
            words = words_of(re.sub("([0-9]+)", number, name))
            for kind, spellings in _NAMES.items():
                if not spellings.isdisjoint(words):
                    rest = tuple(word for word in words if word not in spellings)
                    found.setdefault(rest, {kind: [] for kind in _NAMES})[kind].append(name)
        halves = (group.values() for group in found.values())
        pairs += [(first[0], second[0]) for first, second in halves if len(first) == len(second) == 1]
    return pairs


def are_degrees(latitudes: Floats, longitudes: Floats) -> bool:
    pairs = zip((latitudes, longitudes), RANGES.values(), strict=True)
    return not any(np.any((values < low) | (values > high)) for values, (low, high) in pairs)
