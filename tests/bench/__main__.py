"""Runs every benchmark, or those named, each in a process of its own."""

import argparse
import subprocess
import sys
from pathlib import Path

from kraise_lab import gpu

TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    topics = parser.parse_args().topics
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(TOPICS)}")
    failed = []
    for topic in topics or TOPICS:
        print(f"\n==> {topic}", flush=True)
        if topic == "gpu" and not gpu.available():
            print(f"skipped: {gpu.missing()}")
        elif subprocess.run([sys.executable, "-m", f"tests.bench.bench_{topic}"]).returncode:
            failed.append(topic)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
