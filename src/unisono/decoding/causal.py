"""A decoder-only model of transformers as a member: a language model, or an LLM with a prompt."""

import inspect
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unisono.decoding.members import WAIT, Sentences, Session
from unisono.models.cpu.products import NEVER
from unisono.models.direction import Direction
from unisono.models.pretrained import load_pretrained
from unisono.models.vocabulary import HubVocabulary, Vocabulary
from unisono.native import Array

_CHAT_PROMPT = "Translate this {source} text into {target}. Answer with the translation alone.\n\n{text}"
_SLOT = "\ue000"  # stands for the source text while the chat template is applied


class CausalMember:
    """A chat model is asked to translate. Any other reads the source only if it is given a prompt."""

    def __init__(
        self,
        name: str,
        folder: Path,
        direction: Direction,
        devices: tuple[torch.device, torch.device],
        dtype: torch.dtype,
    ) -> None:
        tokenizer = load_pretrained("AutoTokenizer", folder)
        model = load_pretrained("AutoModelForCausalLM", folder, dtype=dtype)
        # transformers has renamed this argument, and warns of the old name.
        self.cache_name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self.name, (self.device, self._output_device) = name, devices
        self.model = model.to(self.device).eval()
        self.vocabulary: Vocabulary = HubVocabulary.load(folder)
        self.reads_source = bool(tokenizer.chat_template or direction.prompt)
        before, self._after_text = direction.prompt_around_text(_CHAT_PROMPT) if self.reads_source else ("", "")
        opening, closing = tokenizer.bos_token or tokenizer.eos_token, ""
        if tokenizer.chat_template:
            chat = tokenizer.apply_chat_template(
                [{"role": "user", "content": _SLOT}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
            opening, _, closing = str(chat).partition(_SLOT)
        # Only the template may hold special tokens; the user's text is encoded as text.
        self._opening, self._closing = (tokenizer.encode(part, add_special_tokens=False) for part in (opening, closing))
        self._before_text = before
        self._gap = " " if not closing and self._after_text[-1:].strip() else ""
        self.end = tokenizer.eos_token_id
        # A translation is one line, so a line break ends it too.
        surfaces = {number: self.vocabulary.surface(piece) for piece, number in self.vocabulary.numbers.items()}
        breaks = {number for number, surface in surfaces.items() if b"\n" in surface}
        others = np.atleast_1d(model.generation_config.eos_token_id or self.end).tolist()
        self._ends = sorted({self.end, *others, *(number for number in breaks if not surfaces[number].strip())})
        self.vocabulary.special |= breaks
        self.max_positions = (
            getattr(model.config, "max_position_embeddings", 2048) // 2
        )  # half each for source and target

    def encode_source(self, text: str) -> list[int]:
        request = self._before_text + text + self._after_text if self.reads_source else ""
        return [*self._opening, *self.vocabulary.encode(request), *self._closing]

    def encode_target(self, text: str) -> list[int]:
        return self.vocabulary.encode(self._gap + text)

    def begin(self, sources: Sentences) -> Session:
        return _CausalSession(self, sources)

    def logits(self, output: Tensor) -> Tensor:
        logits = output.to(self._output_device, torch.float32, copy=True)
        ending = logits[:, self._ends].logsumexp(-1)
        logits[:, self._ends] = NEVER
        logits[:, self.end] = ending
        return logits

    def padded(self, sentences: Sentences) -> dict[str, Tensor]:
        """The model's inputs, padded on the left."""
        rows = [torch.tensor(ids) for ids in sentences]
        ids = torch.nn.utils.rnn.pad_sequence(rows, True, -1, padding_side="left").to(self.device)
        mask = (ids >= 0).long()
        return {
            "input_ids": ids.clamp(min=0),
            "attention_mask": mask,
            "position_ids": (mask.cumsum(1) - 1).clamp(min=0),
        }

    def force(self, sources: Sentences, targets: Sentences) -> Tensor:
        inputs = self.padded([[*source, *target] for source, target in zip(sources, targets, strict=True)])
        logits = self.model(**inputs, use_cache=False, logits_to_keep=max(map(len, targets)) + 1).logits
        return self.logits(torch.cat([own[-len(target) - 1 :] for own, target in zip(logits, targets, strict=True)]))


class _CausalSession:
    def __init__(self, member: CausalMember, sources: Sentences) -> None:
        inputs = member.padded(sources)
        result = member.model(**inputs, use_cache=True, logits_to_keep=1)
        self._member, self._mask, self._cache = member, inputs["attention_mask"], result[member.cache_name]
        self.output = result.logits[:, -1]

    def step(self, parents: Array, tokens: Array) -> None:
        rows, ids = (torch.from_numpy(array).to(self._member.device, torch.long) for array in (parents, tokens))
        moving = (ids != WAIT)[:, None]  # a waiting row gets a token that nothing will attend to
        self._cache.reorder_cache(rows)
        self._mask = torch.cat([self._mask[rows], moving.long()], 1)
        result = self._member.model(
            input_ids=ids.clamp(min=0)[:, None],
            attention_mask=self._mask,
            position_ids=self._mask.sum(1, keepdim=True) - 1,
            **{self._member.cache_name: self._cache},
        )
        self.output = torch.where(moving, result.logits[:, -1], self.output[rows])
