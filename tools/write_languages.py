"""Write the names of months, units and currencies in other languages, from Babel's copy of Unicode's CLDR.

Run it after adding a unit, or to follow a new release of Babel:

    pip install babel && python tools/write_languages.py
"""

import json
import re
from pathlib import Path

from babel import Locale, localedata
from babel.core import get_cldr_version, get_global
from babel.numbers import get_territory_currencies, list_currencies
from babel.units import UnknownUnitError, format_unit

from nearkin.tables.parsing import languages
from nearkin.tables.parsing.spellings import plain
from nearkin.tables.parsing.tokens import NUMERAL, words_in
from nearkin.tables.parsing.units import MAGNITUDE, ORDINAL, PERIOD, UNITS, key_of, vocabulary

# Units are read in these, and where two fit a column equally well the earlier is taken. With every language, nearly
# any short word would be some unit.
WIDELY_USED = (  # noqa: SIM905
    "es pt de fr it ru pl nl id tr zh zh_Hant ja ko vi uk cs sv no da fi ro hu el bg sk hr sr sl lt lv et ca ms th "
    "hi bn ar fa he"
).split()
# Numbers that bring out each plural form of those languages.
COUNTS = (1, 2, 5, 11, 100, 1.5)
POWERS_OF_LENGTH = ["area-square-meter", "area-square-kilometer", "area-square-foot", "volume-cubic-meter"]
# Spellings that people use, and that CLDR lacks.
MORE_UNITS = {
    "de": {"area-square-meter": "qm", "magnitude-1000": "tsd", "duration-year": "jahren", "duration-month": "monaten"},
    "it": {"area-square-meter": "mq"},
    "ru": {"area-square-meter": "квм", "mass-gram": "гр"},  # noqa: RUF001
    "vi": {"magnitude-1000000": "tr"},
}
MORE_SYMBOLS = {
    "usd": "$ us$ usd dollar dollars",
    "eur": "eur euro euros",
    "gbp": "£ gbp",
    "inr": "rs inr rupee rupees",
    "rub": "rub руб рублей",  # noqa: RUF001
    "jpy": "¥ 円 yen",
    "cny": "元 rmb",
    "krw": "원",
    "try": "tl",
    "uah": "грн",
    "vnd": "đ vnd",
    "ron": "lei",
    "bdt": "tk",
    "sek": "kr",
    "kes": "ksh",
    "chf": "chf",
    "pln": "pln zl",
}


def months(language):
    names = [set() for _ in range(12)]
    for context in ("format", "stand-alone"):
        for width in ("wide", "abbreviated"):
            for number, name in Locale.parse(language).months[context][width].items():
                word = re.sub("^(de |d\N{RIGHT SINGLE QUOTATION MARK})", "", plain(name).casefold()).rstrip(".")
                if re.fullmatch(r"[^\d\s.,-]{3,}", word):
                    names[number - 1].add(word)
    return [" ".join(sorted(each)) for each in names]


def keys_of(texts):
    """The key of the words after each text's number, if that comes first."""
    phrases = (tuple(word for word in words_in(text) if word != ".") for text in texts)
    return {key_of(words[1:]) for words in phrases if words[0] == NUMERAL and NUMERAL not in words[1:]} - {""}


def units(language):
    measures = {dimension: own for dimension, own in UNITS.items() if dimension not in (MAGNITUDE, ORDINAL, PERIOD)}
    names = [f"{dimension}-{name}" for dimension, own in measures.items() for name in own]
    found = {}
    for name in [*names, *POWERS_OF_LENGTH]:
        try:
            keys = keys_of(
                format_unit(count, name, length, locale=language) for count in COUNTS for length in ("long", "short")
            )
        except UnknownUnitError:
            continue
        dimension = name.partition("-")[0]
        english = vocabulary("en")
        found[name] = {key for key in keys if dimension not in [unit.dimension for unit in english.get(key, ())]}
    for plurals in Locale.parse(language).compact_decimal_formats.values():
        for size, pattern in (pair for sizes in plurals.values() for pair in sizes.items()):
            if pattern.pattern.count("0") == 1:
                found.setdefault(f"{MAGNITUDE}-{size}", set()).update(keys_of([pattern.pattern.replace("'", "")]))
    for name, key in MORE_UNITS.get(language, {}).items():
        found.setdefault(name, set()).add(key)
    return {name: " ".join(sorted(keys)) for name, keys in found.items() if keys}


def currencies():
    """Codes count only in capitals, since many are words: all, top, try. So is any single letter something else."""
    codes = {code: code for code in list_currencies()}
    for language in WIDELY_USED:
        country = get_global("likely_subtags")[language].rpartition("_")[2]
        for code in get_territory_currencies(country):
            codes[Locale.parse(language).currency_symbols.get(code, code)] = code
    codes |= {symbol: code for code, symbol in Locale("en").currency_symbols.items()}
    symbols = {}
    for symbol, code in codes.items():
        word = plain(symbol).rstrip(".")
        if len(words_in(word)) == 1 and (len(word) > 1 or languages.is_currency_sign(word)):
            symbols[word if word == code else word.casefold()] = code.lower()
    symbols |= {symbol: code for code, more in MORE_SYMBOLS.items() for symbol in more.split()}
    by_code = {}
    for symbol, code in sorted(symbols.items()):
        by_code.setdefault(code, []).append(symbol)
    return {code: " ".join(own) for code, own in sorted(by_code.items())}


def main():
    others = sorted(name for name in localedata.locale_identifiers() if "_" not in name and name not in ("en", "root"))
    all_months = {language: months(language) for language in dict.fromkeys([*WIDELY_USED, *others])}
    tables = {
        "source": {"credit": f"Unicode CLDR {get_cldr_version()}. Copyright Unicode, Inc. Unicode License v3."},
        "months": {language: names for language, names in all_months.items() if any(names)},
        "units": {language: units(language) for language in WIDELY_USED},
        "currencies": currencies(),
    }
    # A line for each entry, so that a change is easy to review.
    sections = []
    for title, table in tables.items():
        lines = (f'"{key}": {json.dumps(entry, ensure_ascii=False)}' for key, entry in table.items())
        sections.append(f'"{title}": {{\n' + ",\n".join(lines) + "\n}")
    Path(languages.__file__).with_suffix(".json").write_text("{\n" + ",\n".join(sections) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
