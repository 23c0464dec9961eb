"""Generated corpora in shapes and scripts that the real ones lack. For timing only."""

import numpy as np

from textnb.core.csr import mixed

LATIN, CYRILLIC = "etaoinshrdlucmfwyp", "оеаинтсрвлкмдпуяый"
HAN = "".join(map(chr, range(0x4E00, 0x4E00 + 3000)))
EMOJI = ["😀", "🔥", "👍🏽", "❤️", "🎉", "👨‍👩‍👧", "🇧🇷", "😭"]
VOCABULARY = 50_000


def words(script: str) -> list[str]:
    """Return a vocabulary, commonest first, with some capitals and punctuation."""
    random = np.random.default_rng(len(script))
    if script == "mixed":
        scripts = [words(name) for name in ("latin", "russian", "chinese", "emoji")]
        return [scripts[rank % 4][rank] for rank in range(VOCABULARY)]
    letters = {"russian": CYRILLIC, "chinese": HAN}.get(script, LATIN)
    made = []
    for rank in range(VOCABULARY):
        length = 2 if script == "chinese" else 2 + int(np.log(rank + 1) * random.uniform(0.3, 0.9))
        word = "".join(letters[place] for place in random.integers(len(letters), size=length))
        word = word.capitalize() if rank % 9 == 4 else word
        word += ("，" if script == "chinese" else ",") * (rank % 11 == 5)
        made.append(EMOJI[rank // 3 % len(EMOJI)] if script == "emoji" and rank % 3 == 0 else word)
    return made


def documents(
    count: int, length: int, script: str = "latin", classes: int = 2, seed: int = 0
) -> tuple[list[str], list[str]]:
    """Return texts of `length` Zipf-distributed words, a fifth of them shifted by class."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    ranks = (VOCABULARY ** random.random((count, length))).astype(int) - 1
    ranks += (random.random(ranks.shape) < 0.2) * 37 * labels[:, None]
    chosen = np.array(words(script), object)[ranks % VOCABULARY]
    separator = "" if script == "chinese" else " "
    return list(map(separator.join, chosen.tolist())), [f"class{label}" for label in labels]


def sales(count: int, classes: int) -> list[list[object]]:
    """Return a header and rows. Each class has five shops of its own, and some of 400 cities."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=count)
    shops = labels * 5 + random.integers(5, size=count)
    cities = (labels + random.integers(9, size=count)) % 400
    rows = zip(shops, cities, random.normal(labels, 50).round(2), labels, strict=True)
    named = ([f"s{shop}", f"c{city}", amount, f"class{y}"] for shop, city, amount, y in rows)
    return [["shop", "city", "amount", "label"], *named]


def short_reviews(count: int, seed: int = 0) -> tuple[list[str], list[str]]:
    """Return texts of about eight Hangul words, from a vocabulary that never stops growing.

    As in Korean reviews, a text has about 88 bytes, and a fifth of 3 million words are distinct.
    """
    random = np.random.default_rng(seed)
    labels, lengths = random.integers(2, size=count), random.geometric(1 / 8, count)
    ranks = np.minimum(random.pareto(0.17, lengths.sum()) * 20, 1e18).astype(np.uint64)
    ranks += ((random.random(len(ranks)) < 0.2) * 37 * labels.repeat(lengths)).astype(np.uint64)
    # A word is spelled from its rank, so that it is the same under any seed.
    draws = mixed(ranks[:, None] * np.uint64(8) + np.arange(1, 8, dtype=np.uint64)) / 2**64
    points = 0xAC00 + 7 * (1500**draws**0.8).astype(np.uint32)
    syllables = np.minimum(1 + draws[:, 6] * (2.4 + np.log1p(ranks) / 2.2), 6).astype(int)
    points[np.arange(7) > syllables[:, None]] = 0
    points[np.arange(len(ranks)), syllables] = ord(" ")
    last = lengths.cumsum() - 1
    points[last, syllables[last]] = ord("\n")
    texts = points[points > 0].astype("<u4").tobytes().decode("utf-32-le").splitlines()
    return texts, [f"class{label}" for label in labels]
