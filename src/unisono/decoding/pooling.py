"""For members with different target vocabularies: pool their candidates, and have all of them judge each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unisono.decoding.beam import beam_search
from unisono.decoding.group import Group, Source
from unisono.decoding.members import Sentences
from unisono.decoding.settings import Job, Search, Translation, penalty
from unisono.native import Array

_FORCED_CELLS = 1 << 23  # logits that one member makes at a time


def force(group: Group, sources: Sequence[Source], texts: Sequence[str]) -> list[Array]:
    """The log-probability of each token of each text, and of its end. Past the model's reach, it is cut."""
    reach = min(member.max_positions for member in group.members)
    cut = [[ids[:reach] for ids in own] for own in sources]
    return force_tokens(group, cut, [group.members[0].encode_target(text)[:reach] for text in texts])


def force_tokens(group: Group, sources: Sequence[Source], targets: Sentences) -> list[Array]:
    scores: list[Array] = []
    first = tokens = 0
    for stop, target in enumerate(targets, 1):
        tokens += len(target) + 1
        if tokens * len(group.allowed) >= _FORCED_CELLS or stop == len(targets):
            scores += group.score(sources[first:stop], targets[first:stop])
            first, tokens = stop, 0
    return scores


def pooled_search(groups: Sequence[Group], job: Job, search: Search) -> list[list[Translation]]:
    pools: list[dict[str, Sequence[str]]] = [{} for _ in job.texts]  # candidates and their flags
    for group, sources in zip(groups, job.sources, strict=True):
        if group.reads_source:
            for pool, found in zip(
                pools, beam_search(group, sources, job, replace(search, nbest=search.width)), strict=True
            ):
                for text, _, flags in found:
                    pool[text] = flags and pool.get(text, flags)
    pairs = [(sentence, text) for sentence, pool in enumerate(pools) for text in pool]
    totals, lengths = np.zeros(len(pairs)), np.zeros(len(pairs))
    for group, sources in zip(groups, job.sources, strict=True):
        scores = force(group, [sources[sentence] for sentence, _ in pairs], [text for _, text in pairs])
        totals += [group.weight * own.sum() for own in scores]
        lengths += [group.weight * len(own) for own in scores]
    results: list[list[Translation]] = [[] for _ in pools]
    for (sentence, text), total, length in zip(pairs, totals, lengths, strict=True):
        results[sentence].append(
            Translation(text, float(total / penalty(length, job.alphas[sentence])), pools[sentence][text])
        )
    return [sorted(found, key=lambda own: (bool(own.flags), -own.score))[: search.nbest] for found in results]
