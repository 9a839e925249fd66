"""Load models as members, and gather those that can be fused token by token."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from unisono.decoding.fusion import Fusion
from unisono.decoding.group import Group, Seat
from unisono.decoding.members import Member, TransformerMember
from unisono.errors import UnisonoError
from unisono.models.cpu import allocator
from unisono.models.cpu.balance import balance_output
from unisono.models.direction import Direction
from unisono.models.folders import find_folder, read_json, read_weights
from unisono.models.importers import FAMILIES, import_checkpoint
from unisono.models.importers.checkpoint import Checkpoint, Weights
from unisono.models.placement import float_type, operations_for
from unisono.models.transformer import Transformer
from unisono.text.languages import language_code


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise UnisonoError(f"Cannot use {name}: its files lack {error}.") from None
    except (TypeError, AttributeError, ArithmeticError, IndexError) as error:  # from values that we only pass on
        raise UnisonoError(f"Cannot use {name}: its settings are damaged ({error}).") from error
    except UnisonoError as error:
        raise type(error)(f"Cannot use {name}: {str(error).rstrip('.')}.") from None


def read_checkpoint(name: str, direction: Direction) -> Checkpoint | None:
    """None for a decoder-only model."""
    folder = find_folder(name)
    with blaming(name):
        config = read_json(folder / "config.json")
        if config.get("model_type") in FAMILIES or config.get("is_encoder_decoder"):
            return import_checkpoint(folder, direction)
    return None


def load_members(
    names: Sequence[str], direction: Direction, devices: Sequence[torch.device], precision: str
) -> list[Member]:
    """Members take the devices in turn. Their output layers all sit on the first, so only states cross over."""
    folders = {name: find_folder(name) for name in names}
    checkpoints = {name: own for name in names if (own := read_checkpoint(name, direction))}
    for side, (verb, option, tag) in enumerate(
        [("from", "--from", direction.source), ("into", "--to", direction.target)]
    ):
        claims = {
            own.languages[side]: f"{name} translates {verb}" for name, own in checkpoints.items() if own.languages[side]
        }
        if tag:
            claims.setdefault(language_code(tag), f"{option} is")
        if len(claims) > 1:
            raise UnisonoError(
                f"The languages disagree: {', but '.join(f'{who} {code}' for code, who in claims.items())}."
            )
    members: list[Member] = []
    for place, name in enumerate(names):
        device = devices[place % len(devices)]
        with blaming(name):
            if checkpoint := checkpoints.get(name):
                members.append(
                    make_member(name, checkpoint, read_weights(folders[name]), (device, devices[0]), precision)
                )
            else:
                from unisono.decoding.causal import CausalMember  # imports transformers

                members.append(
                    CausalMember(name, folders[name], direction, (device, devices[0]), float_type(precision))
                )
    allocator.settle()
    return members


def make_member(
    name: str, checkpoint: Checkpoint, stored: Weights, devices: tuple[torch.device, torch.device], precision: str
) -> TransformerMember:
    """The `devices` are those of the model and of its output layer."""
    spec, weights = checkpoint.spec, checkpoint.rename(stored)
    checkpoint.check(weights)
    weights = balance_output(spec, weights) if precision == "int8" else weights
    operations = {device: operations_for(spec, device, precision) for device in set(devices)}
    return TransformerMember(name, checkpoint, Transformer(spec, weights, *(operations[own] for own in devices)))


def form_groups(seats: Sequence[Seat], rule: Fusion) -> list[Group]:
    """Vocabularies match by their pieces, never by their sizes or numbers. The weightiest group is first."""
    alike: list[list[Seat]] = []
    total = sum(seat.weight for seat in seats)
    for seat in seats:
        if seat.weight:
            pieces = seat.member.vocabulary.numbers.keys()
            home = next((own for own in alike if own[0].member.vocabulary.numbers.keys() == pieces), None)
            if home is None:
                alike.append(home := [])
            home.append(seat._replace(weight=seat.weight / total))
    groups = [Group(own, rule) for own in alike]
    return sorted(groups, key=lambda group: (not group.reads_source, -group.weight))
