"""Load models as members, and gather those that can be fused token by token."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from unisono.decoding.fusion import Fusion
from unisono.decoding.group import Group
from unisono.decoding.members import Member, TransformerMember
from unisono.errors import UnisonoError
from unisono.models.cpu import allocator
from unisono.models.cpu.balance import balance_output
from unisono.models.direction import Direction
from unisono.models.folders import find_folder, read_json, read_weights
from unisono.models.importers import FAMILIES, import_checkpoint
from unisono.models.placement import float_type, operations_for
from unisono.models.spec import check_shapes
from unisono.models.transformer import Transformer
from unisono.text.files import PathLike
from unisono.text.languages import language_code


def member_name(model: PathLike) -> str:
    """A hub name, or a folder's absolute path."""
    return os.path.realpath(model) if os.path.isdir(model) else os.fspath(model)  # noqa: PTH112


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise UnisonoError(f"Cannot use {name}: its files lack {error}.") from None
    except UnisonoError as error:
        raise UnisonoError(f"Cannot use {name}: {str(error).rstrip('.')}.") from None


def load_members(
    names: Sequence[str], direction: Direction, devices: Sequence[torch.device], precision: str
) -> list[Member]:
    """Members take the devices in turn. Their output layers all sit on the first, so only states cross over."""
    folders, checkpoints = {name: find_folder(name) for name in names}, {}
    for name, folder in folders.items():
        with blaming(name):
            config = read_json(folder / "config.json")
            if config.get("model_type") in FAMILIES or config.get("is_encoder_decoder"):
                checkpoints[name] = import_checkpoint(folder, direction)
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
                spec, operations = checkpoint.spec, operations_for(checkpoint.spec, device, precision)
                output_operations = operations if device == devices[0] else operations_for(spec, devices[0], precision)
                weights = checkpoint.rename(read_weights(folders[name]))
                check_shapes(spec, weights)
                weights = balance_output(spec, weights) if precision == "int8" else weights
                model = Transformer(spec, weights, operations, output_operations)
                del weights  # unmaps the file before the next is read
                members.append(TransformerMember(name, checkpoint, model))
            else:
                from unisono.decoding.causal import CausalMember  # imports transformers

                members.append(
                    CausalMember(name, folders[name], direction, (device, devices[0]), float_type(precision))
                )
    allocator.settle()
    return members


def form_groups(members: Sequence[Member], weights: Sequence[float], rule: Fusion) -> list[Group]:
    """Vocabularies match by their pieces, never by their sizes or numbers. The weightiest group is first."""
    alike: list[list[tuple[Member, float]]] = []
    for member, weight in zip(members, weights, strict=True):
        if weight:
            pieces = member.vocabulary.numbers.keys()
            home = next((own for own in alike if own[0][0].vocabulary.numbers.keys() == pieces), None)
            if home is None:
                alike.append(home := [])
            home.append((member, weight / sum(weights)))
    groups = [Group([member for member, _ in own], [weight for _, weight in own], rule) for own in alike]
    return sorted(groups, key=lambda group: (not group.reads_source, -group.weight))
