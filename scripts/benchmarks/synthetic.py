"""Generated corpora in shapes and scripts that the real ones lack. For timing only."""

import numpy as np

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
