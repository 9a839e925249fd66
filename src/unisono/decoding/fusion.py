"""Merge the next-token distributions of members that share a target vocabulary.

arithmetic  the weighted mean of the probabilities
geometric   the weighted mean of the log-probabilities, normalised again
vote        each member votes for its best token; the votes set the order of the tokens, and the arithmetic
            mean supplies the probabilities, so members that agree decode as any one of them would
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from unisono.models.cpu.operations import Product
from unisono.models.cpu.top import scan
from unisono.native import Array, kernel

Fusion = Literal["arithmetic", "geometric", "vote"]
_NO_SUMS = np.empty((0, 0), np.float32)


class Choice(NamedTuple):
    """What a row may produce."""

    allowed: Array  # [vocabulary] bool, apart from the end token
    end: int
    may_end: Array  # [rows] bool


def fuse(logits: Sequence[Tensor], weights: Array, rule: Fusion) -> Tensor:
    """[rows, vocabulary] log-probabilities. For `vote`, they are the arithmetic mean's."""
    if len(logits) == 1:
        return logits[0].log_softmax(-1)
    width = min(own.shape[1] for own in logits)  # beyond it lies only padding
    mean = logits[0].new_zeros(len(logits[0]), width)
    for own, weight in zip(logits, weights.tolist(), strict=True):
        mean.add_((own if rule == "geometric" else own.softmax(-1))[:, :width], alpha=weight)
    return mean.log_softmax(-1) if rule == "geometric" else mean.clamp_(min=1e-37).log_()


def restrict(log_probabilities: Tensor, choice: Choice) -> Tensor:
    """The same, with minus infinity for what may not be chosen."""
    device, width = log_probabilities.device, min(len(choice.allowed), log_probabilities.shape[1])
    allowed = torch.from_numpy(choice.allowed[:width]).to(device).repeat(len(log_probabilities), 1)
    allowed[:, choice.end] = torch.from_numpy(choice.may_end).to(device)
    return log_probabilities[:, :width].masked_fill(~allowed, -torch.inf)


def best_tokens(
    outputs: Sequence[Any], weights: Array, rule: Fusion, count: int, choice: Choice
) -> tuple[Array, Array]:
    """[rows, count] the likeliest tokens and their log-probabilities, from CPU products or from logits."""
    if isinstance(outputs[0], Product):
        tokens, values = _best_of_products(outputs, weights, rule, count, choice)
    else:
        allowed = restrict(fuse(outputs, weights, rule), choice)
        best = allowed.topk(min(count, allowed.shape[1]))
        tokens, values = best.indices.int().cpu().numpy(), best.values.cpu().numpy()
    if rule == "vote" and len(outputs) > 1:
        ballots = [best_tokens([output], np.ones(1, np.float32), rule, 1, choice) for output in outputs]
        favourites, confidences = (np.concatenate(parts, 1) for parts in zip(*ballots, strict=True))
        tokens = _order_by_votes(tokens, favourites, confidences, weights)
    return tokens, values


def _best_of_products(
    products: Sequence[Product], weights: Array, rule: Fusion, count: int, choice: Choice
) -> tuple[Array, Array]:
    rows = len(choice.may_end)

    def run(members: Sequence[Product], shares: Array, log_sums: Array, size: int) -> tuple[Array, Array, Array]:
        tokens, values = np.zeros((rows, size), np.int32), np.full((rows, size), -np.inf, np.float32)
        raws, ranges, columns = zip(*members, strict=True)
        return tokens, values, scan(raws, ranges, columns, shares, log_sums, *choice, tokens, values)

    if rule == "geometric" or len(products) == 1:
        tokens, logits, log_sum = run(products, weights, _NO_SUMS, count)
        return tokens, logits - log_sum[:, None]
    log_sums = np.stack([run([product], np.ones(1, np.float32), _NO_SUMS, 0)[2] for product in products])
    tokens, means, _ = run(products, weights, log_sums, count)
    return tokens, np.log(means, out=means, where=means > 0)


@kernel
def _order_by_votes(tokens: Array, ballots: Array, confidences: Array, weights: Array) -> Array:
    """Put each row's `ballots` [rows, members] first: by weight of votes, then by their voters' probabilities."""
    ordered = np.empty_like(tokens)
    for row in range(len(tokens)):
        votes, size = np.zeros(len(weights)), 0
        for member in range(len(weights)):
            for other in range(len(weights)):
                if ballots[row, other] == ballots[row, member]:
                    votes[member] += weights[other] * (1 + 1e-4 * np.exp(np.float64(confidences[row, other])))
        for turn in range(len(weights) + tokens.shape[1]):
            if turn < len(weights):
                token, votes[votes.argmax()] = ballots[row, votes.argmax()], -1
            else:
                token = tokens[row, turn - len(weights)]
            if size < tokens.shape[1] and token not in ordered[row, :size]:
                ordered[row, size], size = token, size + 1
        ordered[row, size:] = tokens[row, size:]
    return ordered
