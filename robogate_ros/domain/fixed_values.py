"""Recognizing a number, a range or a list that was written as the text of a fixed condition.

Such text would be one categorical value: nothing would vary, and the verdict would appear to
cover the range.
"""

import re

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
_TOKEN = re.compile(r"[^\W\d_]+|\S")
# Dates, versions and clock times consist of numbers too.
_IDENTIFIER = re.compile(r"\d{4}-\d\d(-\d\d)?|\d+([-./])\d+(\2\d+)+|\d\d?:[0-5]\d")
_NUMBER_TOKEN = "0"
_RANGE_WORDS = {
    *("to", "from", "between", "and", "or", "through", "until", "up", "bis", "à"),
    *("min", "max", "about", "approx", "ca", "under", "over", "below", "above"),
    *("range", "uniform", "choices"),
}
_RANGE_SYMBOLS = set("-+.,:;/_~<>=()[]{}|'%\u00b0\u00b1\u2013\u2014\u2026\u2212\u2264\u2265")
_UNITS = {
    *("kg", "Kg", "KG", "g", "mg", "oz", "lb", "lbs", "gram", "grams", "kilograms"),
    *("m", "cm", "mm", "um", "\u00b5m", "in", "inch", "inches"),
    *("N", "mN", "kN", "Nm", "lbf", "s", "ms", "sec", "Hz", "deg", "degrees", "rad"),
    *("bar", "kPa", "lux"),
}
_WORD_LIST = re.compile(r"\w+(\s*([,;|]| or )\s*\w+)+")


def is_numeric_text(text: str) -> bool:
    """Return whether `text` is a number or a range with an optional unit, as "0.1 to 0.4 kg" is."""
    if _IDENTIFIER.fullmatch(text):
        return False
    tokens = _TOKEN.findall(_NUMBER.sub(f" {_NUMBER_TOKEN} ", text))
    operands = [t for t in tokens if t not in _RANGE_SYMBOLS and t.casefold() not in _RANGE_WORDS]
    if operands[:1] != [_NUMBER_TOKEN]:
        return False
    # After a fraction or two numbers, as in "0.3 kilo" or "1 to 3 parts", any word is a unit.
    words = [token for token in operands if token != _NUMBER_TOKEN and token not in _UNITS]
    has_free_unit = re.fullmatch(r"(\d+[.,]\d+|[\d.,]+ ?(-|to) ?[\d.,]+) \w+", text.strip())
    return not words or bool(has_free_unit)


def is_word_list(text: str) -> bool:
    """Return whether `text` lists single words, as "box, can" and "box or can" do."""
    return bool(_WORD_LIST.fullmatch(text))
