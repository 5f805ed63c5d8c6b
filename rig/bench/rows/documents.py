"""`postroom read` beside the usual converters, each as a whole process for every file."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image

from bench.arena import Arena
from bench.corpus import Document, read_index
from bench.figures import POSTROOM, Figures, Metric, Results
from bench.install import from_pypi
from bench.row import Row
from bench.targets import Better, Done

Command = Callable[[Document], list[str | Path]]


def everything(arena: Arena) -> Results:
    """Each file yields its phrases, or a picture."""
    total, lacking = 0.0, []
    for document in _documents(arena):
        images = _new_folder(arena)
        elapsed, text = _time([*_read(arena, document), "--images", images], 1)
        total += elapsed
        has_all = document.found_in(text) == set(document.phrases)
        if not (has_all if document.phrases else any(images.iterdir())):
            lacking.append(document.path.name)
    return {POSTROOM: _figures(total, lacking)}


def pdf_text(arena: Arena) -> Results:
    """The total over every PDF that has text. Each reader must find every phrase."""
    documents = [each for each in _documents(arena, ".pdf") if each.phrases]
    commands: dict[str, Command] = {POSTROOM: partial(_read, arena)}
    if arena.with_peers:
        commands["pdftotext"] = lambda each: ["pdftotext", "-upw", each.password, each.path, "-"]
    wanted = [set(document.phrases) for document in documents]
    repeats = min(5, arena.most_repeats)
    return {name: _total(documents, command, repeats, wanted) for name, command in commands.items()}


def office(arena: Arena) -> Results:
    """The total over the kinds that markitdown opens. postroom must find whatever it finds."""
    documents = _documents(arena, ".docx", ".pptx", ".xls", ".xlsx")
    wanted, peer = [set(document.phrases) for document in documents], {}
    if arena.with_peers:
        markitdown = from_pypi("markitdown", "0.1.10", "[docx,pptx,xls,xlsx]")
        _time([markitdown, documents[0].path], 1)  # Its first run fills the caches.
        runs = [_time([markitdown, document.path], 1) for document in documents]
        wanted = [each.found_in(text) for each, (_, text) in zip(documents, runs, strict=True)]
        peer["markitdown"] = _figures(sum(elapsed for elapsed, _ in runs), [])
    repeats = min(5, arena.most_repeats)
    return {POSTROOM: _total(documents, partial(_read, arena), repeats, wanted), **peer}


def scanned_page(arena: Arena) -> Results:
    """The first page of the first scan. pdftoppm is asked for the size and encoding of ours."""
    scan = next(each for each in _documents(arena, ".pdf") if not each.phrases)
    repeats, ours = min(9, arena.most_repeats), []
    for _ in range(repeats):
        images = _new_folder(arena)
        ours.append(_time([*_read(arena, scan), "--pages", "1", "--images", images], 1)[0])
    made = next(images.iterdir(), None)
    results = {POSTROOM: _figures(statistics.median(ours), [] if made else [scan.path.name])}
    if made and arena.with_peers:
        with Image.open(made) as image:
            options = [f"-{image.format}".lower(), "-scale-to", str(max(image.size))]
            options += ["-gray"] * (image.mode in ("1", "L"))
        theirs, _ = _time(
            ["pdftoppm", "-singlefile", *options, scan.path, images / "peer"], repeats
        )
        drawn = any(images.glob("peer.*"))
        results["pdftoppm"] = _figures(theirs, [] if drawn else [scan.path.name])
    return results


def _documents(arena: Arena, *suffixes: str) -> list[Document]:
    assert arena.corpus
    return [
        each for each in read_index(arena.corpus) if not suffixes or each.path.suffix in suffixes
    ]


def _read(arena: Arena, document: Document) -> list[str | Path]:
    password = ["--password", document.password] if document.password else []
    return [arena.binary, "read", document.path, *password]


def _new_folder(arena: Arena) -> Path:
    return Path(arena.cleanup.enter_context(tempfile.TemporaryDirectory()))


def _total(
    documents: list[Document], command: Command, repeats: int, wanted: list[set[str]]
) -> Figures:
    total, lacking = 0.0, []
    for document, phrases in zip(documents, wanted, strict=True):
        elapsed, text = _time(command(document), repeats)
        total += elapsed
        if not text or not document.found_in(text) >= phrases:
            lacking.append(document.path.name)
    return _figures(total, lacking)


def _time(command: list[str | Path], repeats: int) -> tuple[float, str]:
    """The median in milliseconds, and the output, of which a failed command has none."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, check=False)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times), "" if done.returncode else done.stdout.decode(errors="replace")


def _figures(milliseconds: float, lacking: list[str]) -> Figures:
    failure = f"incomplete: {', '.join(lacking)}" if lacking else None
    return Figures({Metric.DIRECT: milliseconds}, failure)


_row = partial(Row, needs_corpus=True)
ROWS = [
    _row("corpus", "read every document", everything, [Done()]),
    _row("pdf-text", "text of every PDF", pdf_text, [Better(Metric.DIRECT, 2)]),
    _row("office", "text of every Office file", office, [Better(Metric.DIRECT, 50)]),
    _row("scan", "a scanned page as a picture", scanned_page, [Better(Metric.DIRECT, 1)]),
]
