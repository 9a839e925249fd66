"""The similarity of two sides under a multilingual sentence encoder. This alone in filtering needs PyTorch."""

import numpy as np

from unisono.corpus.spool import Block, lines_of
from unisono.errors import require_extra
from unisono.native import Array
from unisono.parallel import batched

_MAX_TOKENS = 128


class Similarity:
    """The cosine of mean-pooled token vectors, as most sentence-transformers models are trained to give."""

    def __init__(self, model: str) -> None:
        require_extra("neural", "--embeddings")
        import torch

        from unisono.models.folders import find_folder
        from unisono.models.pretrained import load_pretrained

        self._tokenizer = load_pretrained("AutoTokenizer", folder := find_folder(model))
        self._model = load_pretrained("AutoModel", folder).eval()
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")

    def __call__(self, block: Block) -> Array:
        sides = list(map(lines_of, block))
        texts = sorted({*sides[0], *sides[1]}, key=lambda text: (len(text), text))
        vectors = np.concatenate([self._embed(batch) for batch in batched(texts, 64)])
        places = {text: place for place, text in enumerate(texts)}
        source, target = (vectors[[places[text] for text in side]] for side in sides)
        cosines: Array = (source * target).sum(1)
        return cosines

    def _embed(self, texts: list[str]) -> Array:
        import torch

        batch = self._tokenizer(texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        with torch.inference_mode():
            states = self._model(**batch.to(self._model.device)).last_hidden_state.float()
            sums = (states * batch["attention_mask"][..., None]).sum(1)
            return torch.nn.functional.normalize(sums).cpu().numpy()
