"""Draw translations from the fused distribution."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from unisono.decoding.beam import UNFINISHED
from unisono.decoding.fusion import Choice, restrict
from unisono.decoding.group import Group, GroupSession, Source
from unisono.decoding.settings import Job, Search, Translation, penalty
from unisono.native import Array


def sample(group: Group, sources: Sequence[Source], job: Job, search: Search) -> list[list[Translation]]:
    """`nbest` samples a sentence, in the order drawn. The seed and the sentence's text decide its draws."""
    keys = [[search.seed, zlib.crc32(text.encode())] for text in job.texts]
    outputs, scores = draw(group, sources, keys, job.limits, search)
    results = [
        Translation(
            group.vocabulary.decode([token for token in ids if token != group.end]),
            float(score / penalty(len(ids), alpha)),
            () if ids[-1] == group.end else (UNFINISHED,),
        )
        for ids, score, alpha in zip(outputs, scores, job.alphas.repeat(search.nbest), strict=True)
    ]
    return [results[first : first + search.nbest] for first in range(0, len(results), search.nbest)]


def draw(
    group: Group, sources: Sequence[Source], keys: Sequence[list[int]], limits: Array, search: Search
) -> tuple[list[list[int]], Array]:
    """Each sample's tokens, with the end token if it came, and its log-probability. `keys` seed the sentences."""
    session, sentences = GroupSession(group, sources), np.repeat(np.arange(len(sources)), search.nbest)
    seeds = [[*key, n] for key in keys for n in range(search.nbest)]
    draws = np.stack([np.random.default_rng(seed).random(limits.max()) for seed in seeds])
    outputs: list[list[int]] = [[] for _ in seeds]
    scores, visible = np.zeros(len(seeds)), np.zeros(len(seeds), bool)
    alive, parents = np.arange(len(seeds)), sentences  # samples, and their rows in the session
    for step in range(limits.max()):
        may_end = visible[alive] & (step >= (search.min_length or 0))
        values = restrict(session.log_probabilities()[parents], Choice(group.allowed, group.end, may_end))
        chosen = _pick(values, torch.from_numpy(draws[alive, step, None]).to(values), search)
        tokens = chosen[:, 0].int().cpu().numpy()
        scores[alive] += values.gather(1, chosen)[:, 0].cpu().numpy()
        visible[alive] |= group.visible[tokens]
        for place, token in zip(alive.tolist(), tokens.tolist(), strict=True):
            outputs[place].append(token)
        going = (tokens != group.end) & (limits[sentences[alive]] > step + 1)
        if not going.any():
            break
        session.step(parents[going], tokens[going])
        alive, parents = alive[going], np.arange(going.sum())
    return outputs, scores


def _pick(values: Tensor, draws: Tensor, search: Search) -> Tensor:
    """[rows, 1] tokens. Epsilon drops those below a probability (Hewitt et al. 2022), but never the best."""
    if search.top_k and search.top_k < values.shape[1]:
        values = values.masked_fill(values < values.topk(search.top_k).values[:, -1:], -torch.inf)
    if search.epsilon:
        floor = values.amax(1, keepdim=True).clamp(max=np.log(search.epsilon))
        values = values.masked_fill(values < floor, -torch.inf)
    totals = (values / search.temperature).softmax(1).cumsum(1)
    return torch.searchsorted(totals, (draws * totals[:, -1:]).clamp(min=1e-30))
