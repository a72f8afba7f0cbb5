"""What the words beside a number can mean: units, magnitudes and currencies.

To add a unit, give it a line in `UNITS`. Its name then works, in the singular and the plural, and so do its symbols. If
Unicode's CLDR has a unit of that name, `tools/write_languages.py` adds its spellings in other languages.
"""

from collections.abc import Container, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from nearkin.tables.parsing import languages
from nearkin.tables.parsing.tokens import tokenize

Words = tuple[str, ...]

MAGNITUDE, ORDINAL, PERIOD = "magnitude", "ordinal", "period"
"""The dimensions that are no measures. A number may have a magnitude, a measure and a period: 2k km/year."""

_DAY, _YEAR = 86_400, 365.25 * 86_400
_INCH, _FOOT, _MILE, _POUND, _GALLON = 0.0254, 0.3048, 1609.344, 453.59237, 3.785411784

# For each dimension, each unit's name, its size, and its symbols. A symbol that has several meanings in one dimension
# has the first unless the column shows otherwise. Temperatures are absent, since no factor converts them.
UNITS: dict[str, dict[str, tuple[float, str]]] = {
    MAGNITUDE: {
        "hundred": (1e2, ""),
        "million": (1e6, "m mm mn mln mil"),
        "thousand": (1e3, "k mil"),
        "lakh": (1e5, "l lac"),
        "crore": (1e7, "cr"),
        "billion": (1e9, "b bn bln"),
        "trillion": (1e12, "t tn"),
    },
    ORDINAL: {"ordinal": (1, "st nd rd th")},
    "share": {"percent": (1, "% pct")},
    "duration": {
        "nanosecond": (1e-9, "ns"),
        "microsecond": (1e-6, "μs"),
        "millisecond": (1e-3, "ms msec"),
        "second": (1, "s sec"),
        "minute": (60, "m min mn"),
        "hour": (3600, "h hr"),
        "day": (_DAY, "d"),
        "week": (7 * _DAY, "w wk"),
        "month": (_YEAR / 12, "m mo mon mth"),
        "year": (_YEAR, "y yr"),
        "decade": (10 * _YEAR, ""),
    },
    "length": {
        "nanometer": (1e-9, "nm nanometre"),
        "micrometer": (1e-6, "μm um micron micrometre"),
        "millimeter": (1e-3, "mm millimetre"),
        "centimeter": (1e-2, "cm centimetre"),
        "decimeter": (0.1, "dm decimetre"),
        "meter": (1, "m mt mtr metre"),
        "kilometer": (1e3, "km kilometre"),
        "inch": (_INCH, "in '' inches"),
        "foot": (_FOOT, "ft ' feet"),
        "yard": (3 * _FOOT, "yd yrd"),
        "furlong": (_MILE / 8, "fur"),
        "mile": (_MILE, "mi"),
    },
    "area": {  # and the square of any length
        "hectare": (1e4, "ha"),
        "acre": (43_560 * _FOOT**2, "ac"),
        "square-foot": (_FOOT**2, "sf sft"),
    },
    "volume": {  # and the cube of any length
        "microliter": (1e-9, "μl ul"),
        "milliliter": (1e-6, "ml cc millilitre"),
        "centiliter": (1e-5, "cl centilitre"),
        "deciliter": (1e-4, "dl decilitre"),
        "liter": (1e-3, "l lt ltr litre"),
        "hectoliter": (0.1, "hl hectolitre"),
        "teaspoon": (_GALLON / 768e3, "tsp"),
        "tablespoon": (_GALLON / 256e3, "tbsp"),
        "fluid-ounce": (_GALLON / 128e3, "floz"),
        "cup": (_GALLON / 16e3, ""),
        "pint": (_GALLON / 8e3, "pt"),
        "quart": (_GALLON / 4e3, "qt"),
        "gallon": (_GALLON / 1e3, "gal"),
    },
    "mass": {
        "microgram": (1e-6, "μg ug mcg"),
        "milligram": (1e-3, "mg"),
        "carat": (0.2, ""),
        "gram": (1, "g gr gm grm gramme"),
        "kilogram": (1e3, "kg kilo"),
        "tonne": (1e6, "t"),
        "ounce": (_POUND / 16, "oz"),
        "pound": (_POUND, "lb"),
        "stone": (14 * _POUND, "st"),
    },
    "digital": {
        "byte": (1, "b"),
        "kilobyte": (1e3, "kb"),
        "megabyte": (1e6, "mb"),
        "gigabyte": (1e9, "gb"),
        "terabyte": (1e12, "tb"),
        "petabyte": (1e15, "pb"),
        "kibibyte": (2**10, "kib"),
        "mebibyte": (2**20, "mib"),
        "gibibyte": (2**30, "gib"),
    },
    "bandwidth": {"kbps": (1e3, "kbit/s"), "mbps": (1e6, "mbit/s"), "gbps": (1e9, "gbit/s")},
    "speed": {
        "meter-per-second": (1, "m/s"),
        "kilometer-per-hour": (1 / 3.6, "km/h km/hr kmh kph kmph"),
        "mile-per-hour": (_MILE / 3600, "mph mi/h"),
        "knot": (1852 / 3600, "kn kt"),
    },
    "power": {
        "watt": (1, "w"),
        "kilowatt": (1e3, "kw"),
        "megawatt": (1e6, "MW mw"),
        "milliwatt": (1e-3, "mW mw"),
        "gigawatt": (1e9, "gw"),
        "horsepower": (745.69987158227, "hp bhp"),
        "metric-horsepower": (735.49875, "ps cv"),
    },
    "energy": {
        "joule": (1, "j"),
        "kilojoule": (1e3, "kj"),
        "megajoule": (1e6, "mj"),
        "kilocalorie": (4184, "kcal Cal cal calorie"),  # on food, a calorie is a kilocalorie
        "calorie": (4.184, "cal"),
        "watt-hour": (3.6e3, "wh whr"),
        "kilowatt-hour": (3.6e6, "kwh"),
        "megawatt-hour": (3.6e9, "MWh mwh"),
        "milliwatt-hour": (3.6, "mWh mwh"),
        "gigawatt-hour": (3.6e12, "gwh"),
    },
    "charge": {"milliampere-hour": (3.6, "mah"), "ampere-hour": (3600, "ah")},
    "frequency": {"hertz": (1, "hz"), "kilohertz": (1e3, "khz"), "megahertz": (1e6, "mhz"), "gigahertz": (1e9, "ghz")},
    # Also "per" or a slash before any of these durations. Nobody works round the clock, so hourly pay does not convert.
    PERIOD: {
        "week": (1 / (7 * _DAY), "weekly pw aweek"),
        "month": (12 / _YEAR, "monthly pcm pm amonth"),
        "year": (1 / _YEAR, "yearly annually pa perannum ayear"),
    },
}
MEASURES = [dimension for dimension in UNITS if dimension not in (MAGNITUDE, PERIOD)]
"""The dimensions that may stand between a magnitude and a period. An ordinal stands in a measure's place."""
PER = ("/", "per")
"""What makes a unit that of a rate."""

_POWERS_OF_LENGTH = {"area": (2, ["square{}", "sq{}", "{}2"]), "volume": (3, ["cubic{}", "cu{}", "{}3"])}
_POWERS_AS_DIGITS = str.maketrans("²³", "23")
LONGEST_NAME = 7
"""A unit's name has at most this many tokens, as キロメートル nearly does."""


class Unit(NamedTuple):
    dimension: str
    size: float


def key_of(words: Iterable[str]) -> str:
    """What the spellings of one word for a unit share, such as `sq. ft.` and `SqFt`."""
    return "".join(word.removesuffix("s") if len(word) > 2 else word for word in words).translate(_POWERS_AS_DIGITS)


def leading_key(words: Words, keys: Container[str]) -> tuple[str, Words]:
    """The longest start of `words` that is one of `keys`, or "", and the words that remain."""
    for length in range(min(len(words), LONGEST_NAME), 0, -1):
        if (key := key_of(words[:length])) in keys:
            return key, words[length:]
    return "", words


@cache
def vocabulary(language: str) -> dict[str, tuple[Unit, ...]]:
    """The meanings of each key, likeliest first. Every language has the English ones too, after its own."""
    spellings = _english_spellings() if language == "en" else _foreign_spellings(language)
    meanings: dict[str, list[Unit]] = {}
    for key, unit in [*spellings, *_periods(spellings)]:
        meanings.setdefault(key, []).append(unit)
    if language != "en":
        for key, units in vocabulary("en").items():
            own_dimensions = {unit.dimension for unit in meanings.get(key, ())}
            meanings.setdefault(key, []).extend(unit for unit in units if unit.dimension not in own_dimensions)
    return {key: tuple(dict.fromkeys(units)) for key, units in meanings.items()}


def languages_for(phrases: Sequence[Words]) -> list[str]:
    """English, and then each language that has a meaning of its own for the start of one of `phrases`."""
    index = _languages_by_key()
    known = {language for words in phrases for language in index.get(leading_key(words, index)[0], ())}
    return ["en", *(language for language in languages.unit_spellings() if language in known)]


def currency_code(written: str) -> str | None:
    """One code for each currency, so that Rs and ₹ are both inr. A sign that has no code stands for itself."""
    if written.casefold() in vocabulary("en"):  # Ft is more often feet than forints
        return None
    symbols = languages.currency_symbols()
    code = symbols.get(written) or symbols.get(written.casefold())
    return code or (written.casefold() if languages.is_currency_sign(written[-1]) else None)


def currency_symbol(code: str) -> str:
    """The shortest way to write a currency, for a message."""
    symbols = [symbol for symbol, own in languages.currency_symbols().items() if own == code]
    return min(symbols, key=lambda symbol: (len(symbol), symbol), default=code)


def _english_spellings() -> list[tuple[str, Unit]]:
    spellings = [
        (key_of(token.text for token in tokenize(spelling)), Unit(dimension, size))
        for dimension, units in UNITS.items()
        for name, (size, symbols) in units.items()
        for spelling in [*symbols.split(), *_plain_name(dimension, name)]
    ]
    lengths = [(key, unit.size) for key, unit in spellings if unit.dimension == "length"]
    for dimension, (power, forms) in _POWERS_OF_LENGTH.items():
        spellings += [(form.format(key), Unit(dimension, size**power)) for key, size in lengths for form in forms]
    return spellings


def _plain_name(dimension: str, name: str) -> list[str]:
    """A unit's name as it is written beside a number, if it is."""
    return [] if dimension in (PERIOD, ORDINAL) else [name.replace("-", " ")]


def _foreign_spellings(language: str) -> list[tuple[str, Unit]]:
    return [(key, _unit_named(name)) for name, keys in languages.unit_spellings()[language].items() for key in keys]


def _unit_named(name: str) -> Unit:
    """By a name such as mass-gram, area-square-meter or magnitude-1000."""
    dimension, _, own_name = name.partition("-")
    if dimension == MAGNITUDE:
        return Unit(MAGNITUDE, float(own_name))
    return next(unit for unit in vocabulary("en")[own_name.replace("-", "")] if unit.dimension == dimension)


def _periods(spellings: list[tuple[str, Unit]]) -> list[tuple[str, Unit]]:
    """Such as /mo and per year, for each spelling of those durations."""
    periods = {Unit("duration", UNITS["duration"][name][0]): size for name, (size, _) in UNITS[PERIOD].items()}
    return [(per + key, Unit(PERIOD, periods[unit])) for key, unit in spellings if unit in periods for per in PER]


@cache
def _languages_by_key() -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for language, units in languages.unit_spellings().items():
        for name, keys in units.items():
            prefixes = ["", *PER] if name.startswith("duration") else [""]
            for key in (prefix + key for key in keys for prefix in prefixes):
                index.setdefault(key, []).append(language)
    return index
