"""The names of months, units and currencies in other languages than English.

They are Unicode's, from its Common Locale Data Repository. `tools/write_languages.py` writes `languages.json` from
Babel's copy of that, since to ask Babel for every language takes seconds, and some 200 MB.
"""

import json
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def _tables() -> dict[str, Any]:
    return json.loads(files(__package__).joinpath("languages.json").read_text("utf-8"))


@cache
def month_numbers() -> dict[str, dict[str, int]]:
    """For each language, the number of the month that each name stands for. Widely used languages come first."""
    return {
        language: {name: number for number, names in enumerate(months, 1) for name in names.split()}
        for language, months in _tables()["months"].items()
    }


@cache
def unit_spellings() -> dict[str, dict[str, list[str]]]:
    """For each widely used language, the keys of each unit, by a name such as mass-gram or magnitude-1000."""
    return {
        language: {name: keys.split() for name, keys in units.items()} for language, units in _tables()["units"].items()
    }


@cache
def currency_symbols() -> dict[str, str]:
    """The code of the currency that each symbol stands for. A symbol in lower case may be written in any."""
    return {symbol: code for code, symbols in _tables()["currencies"].items() for symbol in symbols.split()}


def is_currency_sign(character: str) -> bool:
    return unicodedata.category(character) == "Sc"
