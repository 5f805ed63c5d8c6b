"""Counts o200k_base tokens with gpt-tokenizer, which carries its vocabulary with it."""

import json
import subprocess
from functools import cache
from pathlib import Path


def count_tokens(text: str) -> int:
    """What a text costs a model."""
    counter = _counter()
    assert counter.stdin
    assert counter.stdout
    print(json.dumps(text), file=counter.stdin, flush=True)
    return int(counter.stdout.readline())


@cache
def _counter() -> subprocess.Popen[str]:
    command = ["node", str(Path(__file__).with_suffix(".mjs"))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
