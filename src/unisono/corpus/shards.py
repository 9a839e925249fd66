"""Make pairs from lines a shard at a time, so that a killed job resumes and several machines can share one."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from unisono.corpus.spool import Progress
from unisono.errors import UnisonoError
from unisono.parallel import batched
from unisono.text.files import read_text, write_whole

SHARD_LINES = 2000
Pair = tuple[str, str]


def parse_share(shard: str | None) -> tuple[int, int]:
    """Which of how many workers this is, from 0."""
    match = re.fullmatch(r"([0-9]+)/([0-9]+)", shard or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UnisonoError(f"Give --shard as a part of a whole, such as 2/8, not {shard!r}.")
    return int(match[1]) - 1, int(match[2])


def make_shards(
    lines: Iterable[str],
    make_pairs: Callable[[list[str]], list[Pair]],
    settings: str,
    folder: Path,
    share: tuple[int, int],
    progress: Progress,
) -> list[Path]:
    """Write this worker's shards that are missing, and return the paths of everybody's.

    A shard is named by its lines and the `settings`, so one that exists is right.
    """
    paths: list[Path] = []
    for number, batch in enumerate(batched(lines, SHARD_LINES)):
        key = hashlib.blake2b("\n".join([settings, *batch]).encode(), digest_size=8).hexdigest()
        paths.append(path := folder / f"{number}-{key}.json")
        if number % share[1] == share[0] and not path.exists():
            pairs = make_pairs(batch)
            with write_whole(path) as file:
                json.dump(pairs, file, ensure_ascii=False)
        progress("Translating", number * SHARD_LINES + len(batch))
    return paths


def read_shards(paths: Sequence[Path]) -> Iterator[list[Pair]]:
    for path in paths:
        try:
            yield [(source, target) for source, target in json.loads(read_text(path))]
        except ValueError:
            raise UnisonoError(f"{path} is damaged. Remove it, and run the command again.") from None
