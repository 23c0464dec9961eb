"""Reading the values of options. A mistake here is a usage error."""

import math
import re
from argparse import ArgumentTypeError

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


def words(text: str) -> str:
    """Read as UTF-8 the bytes that the C locale left undecoded."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def whole(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"expected a whole number of 1 or more, not {text!r}")
    return int(text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def amount(text: str) -> float:
    if not 0 <= (value := _number(text)) < math.inf:
        raise ArgumentTypeError(f"expected a number of 0 or more, such as 0.5, not {text!r}")
    return value


def probability(text: str) -> float:
    if not 0 <= (value := _number(text)) <= 1:
        raise ArgumentTypeError(f"expected a probability from 0 to 1, such as 0.9, not {text!r}")
    return value


def cutoff(text: str) -> float | None:
    return None if text == "auto" else probability(text)


def tag_cutoff(text: str) -> tuple[str, float | None]:
    tag, _, value = text.rpartition("=")
    if not tag:
        raise ArgumentTypeError(f"expected TAG=P, such as urgent=0.2, not {text!r}")
    return words(tag), cutoff(value.strip())


def lengths(text: str) -> int | tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:[-,](\d+))?", text)):
        raise ArgumentTypeError(f"expected a length or a range, such as 3 or 2-4, not {text!r}")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]?)b?", text.lower())
    if not (match and (count := int(float(match[1]) * _UNITS[match[2]]))):
        raise ArgumentTypeError(f"expected a size, such as 500kB or 5MB, not {text!r}")
    return count


def priors(text: str) -> str | dict[str, float]:
    if text in ("balanced", "training"):
        return text
    # Labels such as <=50K hold signs of their own, so a pair ends only at "=number,".
    pair = r"(.+?)=\s*([\d.]+(?:e-?\d+)?)\s*(?:,|$)"
    pairs = re.findall(pair, text)
    if not pairs or re.sub(pair, "", text):
        raise ArgumentTypeError(
            f"expected balanced, training, or shares such as spam=0.1,ham=0.9, not {text!r}"
        )
    return {words(label).strip(): amount(share) for label, share in pairs}


def column_type(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"expected COLUMN=TYPE, such as zip=category, not {text!r}")
    return words(name).strip(), kind.strip().lower()
