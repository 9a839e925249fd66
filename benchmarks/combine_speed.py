"""Time `combine` and `tune` as whole processes beside mbrs with fastchrf, on one set into English."""

import argparse
import sys
import tempfile
from pathlib import Path

from sets import read_split
from timing import time_process


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a folder laid out as in sets.py")
    parser.add_argument("--mbrs", default="mbrs-decode", help="the peer's command; it needs setuptools<81")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    dev, test, systems = arguments.set / "dev", arguments.set / "test", read_split(arguments.set / "test").systems
    with tempfile.TemporaryDirectory() as scratch:
        pooled, profile, output = (Path(scratch, name) for name in ("pooled.txt", "profile.json", "output.txt"))
        pooled.write_text("".join(f"{line}\n" for row in zip(*systems.values(), strict=True) for line in row), "utf-8")
        ours = [sys.executable, "-m", "unisono"]
        combine = [*ours, "combine", *test.glob("systems/*.txt"), "--to", "en", "-o", output]
        tune = [*ours, "tune", *dev.glob("systems/*.txt"), "--to", "en", "--ref", dev / "reference.txt", "-o", profile]
        peer = [arguments.mbrs, pooled, "-n", len(systems), "--decoder", "mbr", "--metric", "chrf", "-o", output]
        commands = {
            "mbrs": [*peer, "--metric.fastchrf", "true"],
            "tune": tune,
            "selection": combine,
            "tuned selection": [*combine, "--profile", profile, "--method", "select"],
            "tuned network": [*combine, "--profile", profile, "--method", "network"],
        }
        times = {}
        for name, command in commands.items():
            times[name], megabytes = time_process(command, arguments.repeats)
            print(f"{name:16} {times[name]:6.2f} s {megabytes:5} MB {times['mbrs'] / times[name]:5.1f}x", flush=True)


if __name__ == "__main__":
    main()
