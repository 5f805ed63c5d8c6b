"""A folder of documents, described by its INDEX.tsv.

The columns `file`, `password` and `expect` are used. `expect` holds phrases with ` | ` between
them, or `IMAGE` for a file that must come back as a picture.
"""

import csv
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Document:
    """One file, and what it must yield. A picture has no phrases."""

    path: Path
    password: str
    phrases: list[str]

    def found_in(self, text: str) -> set[str]:
        """Its phrases that are in a text, whatever the spacing, direction marks and emphasis."""
        plain = _plain(text)
        return {phrase for phrase in self.phrases if _plain(phrase) in plain}


def read_index(folder: Path) -> list[Document]:
    """Every document of the folder."""
    with (folder / "INDEX.tsv").open(encoding="utf-8", newline="") as index:
        rows = list(csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        Document(
            folder / row["file"],
            row["password"],
            [] if row["expect"] == "IMAGE" else row["expect"].split(" | "),
        )
        for row in rows
    ]


def _plain(text: str) -> str:
    unmarked = re.sub("[*_\u200e\u200f\u202a-\u202e\u2066-\u2069]", "", text)
    return " ".join(unicodedata.normalize("NFKC", unmarked).split())
