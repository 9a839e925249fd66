import json

import typer

from unisono.cli import options, terminal
from unisono.cli.inputs import open_lines, open_systems


def check(
    files: options.Files,
    to: options.To,
    source: options.Source = None,
    as_json: options.Json = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Find shifted, empty, wrong-language and damaged lines. Exits with 1 if there are any."""
    from unisono.combining import checking

    findings = checking.check(open_systems(files, encoding)[0], to, open_lines(source, encoding))
    if as_json:
        print(json.dumps([finding._asdict() for finding in findings], ensure_ascii=False, indent=1))
    else:
        for system, line, last_line, fault, detail in findings:
            lines = f"line {line}" if line == last_line else f"lines {line}-{last_line}"
            print(f"{system}, {lines}: {fault}: {detail}")
    terminal.note(f"Faults found: {len(findings)}." if findings else "No faults found.")
    raise typer.Exit(1 if findings else 0)
