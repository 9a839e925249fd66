"""Load a model or a tokenizer with transformers, in such a way that its folder cannot name code to run."""

from pathlib import Path
from typing import Any

import transformers

from unisono.errors import UnisonoError

transformers.logging.disable_progress_bar()


def load_pretrained(kind: str, folder: Path, **options: Any) -> Any:
    """`kind` is an auto class, such as `AutoTokenizer`."""
    try:
        if kind != "AutoTokenizer":
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            config._attn_implementation = config._experts_implementation = None  # either may name a kernel to fetch
            options |= {"config": config, "weights_only": True}
        return getattr(transformers, kind).from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:  # the library raises nothing narrower
        reason = str(error).strip().partition("\n")[0]
        raise UnisonoError(f"transformers cannot load {folder}: {reason}") from None
