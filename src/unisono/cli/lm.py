from itertools import chain
from typing import Annotated

import typer
from typer import Argument, Option

from unisono.cli import options, terminal

app = typer.Typer(help="Estimate n-gram language models and score text with them.", no_args_is_help=True)


@app.command()
def train(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Text, or systems' outputs in any format.")],
    order: Annotated[int, Option(help="The longest n-gram.")] = 4,
    output: options.Output = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Estimate a modified Kneser-Ney model and write it as ARPA."""
    from unisono.lm.arpa import write_arpa
    from unisono.lm.kneser_ney import estimate
    from unisono.text.claims import refuse_overwriting
    from unisono.text.systems import read_system
    from unisono.text.tokens import words_of

    refuse_overwriting(files, [output])
    lines = chain.from_iterable(candidates for path in files for candidates in read_system(path, encoding))
    write_arpa(estimate(map(words_of, terminal.with_progress(lines, "Reading")), order), output)


@app.command()
def score(
    model: Annotated[str, Argument(metavar="ARPA")],
    file: Annotated[str, Argument(metavar="[FILE]", help="The text to score.")] = "-",
    output: options.Output = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Print each line's base-10 log-probability. The perplexity goes to standard error."""
    from unisono.lm.arpa import read_arpa
    from unisono.parallel import batched
    from unisono.text.claims import refuse_overwriting
    from unisono.text.files import read_lines, write_whole
    from unisono.text.tokens import words_of

    refuse_overwriting([model, file], [output])
    lm, sentences, total, words = read_arpa(model), map(words_of, read_lines(file, encoding)), 0.0, 0
    with write_whole(output) as results:
        for batch in batched(sentences, 10_000):
            scores = lm.score(batch)
            results.writelines(f"{value:.4f}\n" for value in scores)
            total, words = total + scores.sum(), words + sum(len(sentence) + 1 for sentence in batch)
    terminal.note(f"Perplexity {10 ** (-total / max(words, 1)):.2f} over {words} words and line ends.")
