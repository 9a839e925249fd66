"""Make pairs from lines a shard at a time, so that a killed job resumes and several machines can share one."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from unisono.corpus.spool import Progress
from unisono.errors import UnisonoError
from unisono.parallel import batched
from unisono.text.files import read_text, write_whole

SHARD_LINES = 2000
Pair = tuple[str, str]


class Work(NamedTuple):
    rows: Iterable[Sequence[str]]
    make_pairs: Callable[[list[Sequence[str]]], list[Pair]]
    settings: str  # all else that decides the pairs


def parse_share(shard: str | None) -> tuple[int, int]:
    """Which of how many workers this is, from 0."""
    match = re.fullmatch(r"([0-9]+)/([0-9]+)", shard or "1/1")
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UnisonoError(f"Give --shard as a part of a whole, such as 2/8, not {shard!r}.")
    return int(match[1]) - 1, int(match[2])


def make_shards(work: Iterable[Work], folder: Path, share: tuple[int, int], progress: Progress) -> list[Path]:
    """Write this worker's shards that are missing, and return the paths of everybody's.

    A shard is named by its rows and its settings, so one that exists is right.
    """
    paths, done = list[Path](), 0
    for rows, make_pairs, settings in work:
        for batch in batched(rows, SHARD_LINES):
            key = hashlib.blake2b(json.dumps([settings, batch]).encode(), digest_size=8).hexdigest()
            path = folder / f"{len(paths)}-{key}.json"
            if len(paths) % share[1] == share[0] and not path.exists():
                pairs = make_pairs(batch)
                with write_whole(path) as file:
                    json.dump(pairs, file, ensure_ascii=False)
            paths.append(path)
            progress("Translating", done := done + len(batch))
    return paths


def read_shards(paths: Sequence[Path]) -> Iterator[list[Pair]]:
    for path in paths:
        try:
            yield [(source, target) for source, target in json.loads(read_text(path))]
        except ValueError:
            raise UnisonoError(f"{path} is damaged. Remove it, and run the command again.") from None
