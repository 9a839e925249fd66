"""Small random checkpoints in the formats that transformers writes, and made-up system outputs."""

import io
import json
import random

WORDS = "red blue green small large old dog cat bird house tree river sees finds likes near under with the a".split()  # noqa: SIM905


def sentences(count, seed=0, lengths=(3, 12)):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(*lengths))) for _ in range(count)]


def noisy_systems(count, seed=0, noise=(0.08, 0.1, 0.12, 0.15, 0.3)):
    """A reference, and systems that each get their own share of its words wrong."""
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(3, 8))) for _ in range(400)]
    reference = [rng.choices(vocabulary, k=rng.randint(12, 28)) for _ in range(count)]
    systems = {
        f"s{number}": [
            " ".join(rng.choice(vocabulary) if rng.random() < rate else word for word in words) + "."
            for words in reference
        ]
        for number, rate in enumerate(noise)
    }
    return systems, [" ".join(words) + "." for words in reference]


def piece_model(kind, size):
    import sentencepiece

    model = io.BytesIO()
    text = ["a b c"] * 9 if size < 10 else [*sentences(300), "translate English to German: X1 X2 X3 . , ! ?"]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=model, model_type=kind, vocab_size=size,
        hard_vocab_limit=False, character_coverage=1.0, minloglevel=2,
    )  # fmt: skip
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return model.getvalue(), [processor.id_to_piece(number) for number in range(3, len(processor))]


def _randomized(model, seed, folder):
    """transformers starts norms at 1 and biases at 0, which would hide a missing one."""
    import torch

    torch.manual_seed(seed)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                spread = 1.1 / parameter.shape[1] ** 0.5 if parameter.dim() == 2 else 0.2
                parameter.normal_(float("norm" in name and "weight" in name), spread)
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(0, 0.5)
    model.save_pretrained(folder)
    return model.eval()


def _sizes(width=32, layers=2, heads=2):
    return {
        "d_model": width, "encoder_layers": layers, "decoder_layers": layers + 1, "encoder_ffn_dim": 48,
        "decoder_ffn_dim": 64, "encoder_attention_heads": heads, "decoder_attention_heads": heads,
        "max_position_embeddings": 200, "scale_embedding": True,
    }  # fmt: skip


def marian(folder, seed=0, pieces=("bpe", 70), extra=(), languages=(None, None), sizes=(), **settings):
    import transformers

    folder.mkdir(exist_ok=True)
    proto, tokens = piece_model(*pieces)
    tokens = ["</s>", "<unk>", *tokens, *extra, "<pad>"]
    files = [folder / name for name in ("source.spm", "target.spm", "vocab.json")]
    for file, content in zip(
        files, [proto, proto, json.dumps({t: n for n, t in enumerate(tokens)}).encode()], strict=True
    ):
        file.write_bytes(content)
    tokenizer = transformers.MarianTokenizer(*map(str, files), source_lang=languages[0], target_lang=languages[1])
    tokenizer.save_pretrained(folder)
    pad = len(tokens) - 1
    config = transformers.MarianConfig(
        vocab_size=len(tokens), pad_token_id=pad, decoder_start_token_id=pad, eos_token_id=0,
        forced_eos_token_id=None, **_sizes(*sizes) | {"activation_function": "swish"} | settings,
    )  # fmt: skip
    return _randomized(transformers.MarianMTModel(config), seed, folder), tokenizer


def multilingual(folder, family):
    import transformers

    folder.mkdir(exist_ok=True)
    proto, pieces = piece_model("bpe", 70)
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *pieces]
    numbers, scored = {token: n for n, token in enumerate(tokens)}, [(token, -1.0) for token in tokens]
    if family == "m2m100":
        (folder / "vocab.json").write_text(json.dumps(numbers))
        (folder / "sentencepiece.bpe.model").write_bytes(proto)
        files = (str(folder / name) for name in ("vocab.json", "sentencepiece.bpe.model"))
        tokenizer = transformers.M2M100Tokenizer(*files, src_lang="en", tgt_lang="de")
    elif family == "nllb":
        tokenizer = transformers.NllbTokenizer(vocab=numbers, src_lang="eng_Latn", tgt_lang="deu_Latn")
    else:
        kind = transformers.MBart50Tokenizer if family == "mbart50" else transformers.MBartTokenizer
        tokenizer = kind(vocab=scored, src_lang="en_XX", tgt_lang="de_DE")
    tokenizer.save_pretrained(folder)
    settings = {"vocab_size": len(tokens) + 220, "decoder_start_token_id": 2, **_sizes()}
    if family.startswith("mbart"):
        model = transformers.MBartForConditionalGeneration(transformers.MBartConfig(**settings))
    else:
        model = transformers.M2M100ForConditionalGeneration(transformers.M2M100Config(**settings))
    return _randomized(model, 0, folder), tokenizer


def gpt2(folder):
    import tokenizers
    import transformers

    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(sentences(200), vocab_size=300, special_tokens=["<|endoftext|>"], show_progress=False)
    backend = tokenizers.Tokenizer.from_str(learner.to_str())
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|endoftext|>")
    tokenizer.save_pretrained(folder)
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    return _randomized(transformers.GPT2LMHeadModel(config), 0, folder), tokenizer


def marian_log_probabilities(model, source, target):
    """[len(target) + 1, vocabulary] from transformers, without the pad token that Marian itself lacks."""
    import torch

    with torch.no_grad():
        start = [model.config.decoder_start_token_id]
        logits = model(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([start + list(target)])).logits[
            0
        ]
    logits[:, model.config.pad_token_id] = -torch.inf
    return logits.log_softmax(-1)


def spelled(lines, language):
    """In a made-up language: "de" spells each word backwards, and "fr" in capitals."""
    rules = {"en": lambda word: word, "de": lambda word: word[::-1], "fr": str.upper}
    return [" ".join(map(rules[language], line.split())) for line in lines]


def write_corpus(folder, count, seed=0, name="train", languages=("en", "de")):
    paths = [folder / f"{name}.{language}" for language in languages]
    for path, language in zip(paths, languages, strict=True):
        lines = spelled(sentences(count, seed, (2, 6)), language)
        path.write_text("".join(line + "\n" for line in lines))
    return paths


SMALL = {
    "source_language": "en", "target_language": "de", "width": 64, "heads": 2, "feed_forward": 64,
    "encoder_layers": 1, "decoder_layers": 1, "batch_tokens": 700, "rate": 0.02, "dropout": 0.05,
}  # fmt: skip


def with_one_edit(content, place, value):
    """A copy of JSON data with one value, at any depth, replaced. `...` removes it."""
    content, slots = json.loads(json.dumps(content)), []

    def visit(holder):
        for key in list(holder)[:40] if isinstance(holder, dict) else range(len(holder))[:2]:
            slots.append((holder, key))
            if isinstance(holder[key], dict | list):
                visit(holder[key])

    visit(content)
    holder, key = slots[place % len(slots)]
    if value is ...:
        del holder[key]
    else:
        holder[key] = value
    return content


ODD_VALUES = [..., None, True, 0, -1, 1, 3, 10**12, 1e300, -1e300, 0.5, "", "x", [], {}, [[1]], {"x": 1}]


def options(settings):
    """As the command line spells them."""
    names = {"source_language": "from", "target_language": "to"}
    return [f"--{names.get(key, key).replace('_', '-')}={value}" for key, value in settings.items()]
