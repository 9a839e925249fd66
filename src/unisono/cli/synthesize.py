from collections.abc import Callable
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from unisono.cli import options, terminal
from unisono.cli.inputs import parse_weights

app = typer.Typer(help="Make synthetic pairs to train on. The same command resumes.", no_args_is_help=True)
_DIRECTION = "of the model that you will train."


def _command(kind: Literal["back", "distil"]) -> Callable[..., None]:
    def command(
        text: Annotated[str, Argument(metavar="TEXT", help="Monolingual text.", show_default=False)],
        models: options.Models,
        source_language: Annotated[str, Option("--from", metavar="LANG", help=f"The source language {_DIRECTION}")],
        target_language: Annotated[str, Option("--to", metavar="LANG", help=f"The target language {_DIRECTION}")],
        output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder for the corpus.")],
        real: Annotated[tuple[str, str] | None, Option(metavar="SRC TGT", help="Real pairs to mix in.")] = None,
        tag: Annotated[
            str | None, Option(help="Begin synthetic sources with <TAG>; '' for none.  [default: bt for back]")
        ] = None,
        shard: Annotated[str | None, Option(metavar="K/N", help="Be worker K of N that share the folder.")] = None,
        profile: options.Profile = None,
        fusion: options.Fusion = None,
        weights: options.Weights = None,
        beam: options.Beam = 4,
        nbest: Annotated[int, Option(help="Pairs from each line.")] = 1,
        sample: options.Sample = False,
        temperature: options.Temperature = 1.0,
        top_k: options.TopK = None,
        epsilon: options.Epsilon = 0.0,
        seed: options.Seed = 0,
        prompt: options.Prompt = None,
        precision: options.Precision = "auto",
        threads: options.Threads = None,
        device: options.Device = "auto",
        cluster: options.Cluster = None,
        encoding: options.Encoding = "utf-8",
    ) -> None:
        import unisono

        with terminal.staged_progress() as progress:
            made = unisono.synthesize(
                kind,
                text,
                output,
                models=models or [],
                source_language=source_language,
                target_language=target_language,
                real=real,
                tag=tag,
                shard=shard,
                cluster=cluster,
                encoding=encoding,
                progress=progress,
                profile=profile,
                fusion=fusion,
                weights=parse_weights(weights),
                beam=beam,
                nbest=nbest,
                sample=sample,
                temperature=temperature,
                top_k=top_k,
                epsilon=epsilon,
                seed=seed,
                prompt=prompt,
                precision=precision,
                threads=threads,
                device=device,
            )
        if made.synthetic_pairs is not None:
            terminal.note(f"In {output}, {' and '.join(made.synthetic)} have {made.synthetic_pairs:,} new pairs.")
        if made.real_pairs:
            terminal.note(f"{' and '.join(made.mixed)} have {made.real_pairs:,} real pairs too.")

    return command


app.command("back", help="Back-translate TEXT, which is in the --to language and stays the target.")(_command("back"))
app.command("distil", help="Have a teacher translate TEXT, which is in the --from language.")(_command("distil"))
