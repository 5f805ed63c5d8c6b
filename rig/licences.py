"""Fails unless each crate that postroom is built from is permissive, or a named exception."""

import re
import subprocess
import sys

PERMISSIVE = {
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "IJG",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unicode-DFS-2016",
    "Unlicense",
    "Zlib",
    "bzip2-1.0.6",
}
# The HTML sanitiser, ammonia, needs these. Their terms reach only their own files, used unchanged.
EXCEPTIONS = {("cssparser", "MPL-2.0"), ("dtoa-short", "MPL-2.0")}


def is_permissive(expression: str) -> bool:
    """Whether an SPDX expression can be met by permissive licences alone."""
    # An exception only adds permissions, and `/` is Cargo's older spelling of OR.
    flat = re.sub(r" WITH [\w.-]+", "", expression).replace("/", " OR ")
    while group := re.search(r"\(([^()]*)\)", flat):
        flat = flat.replace(group[0], "MIT" if is_permissive(group[1]) else "other")
    return any(
        all(licence.strip() in PERMISSIVE for licence in choice.split(" AND "))
        for choice in flat.split(" OR ")
    )


def main() -> int:
    """Check the dependencies of every platform."""
    tree = ["cargo", "tree", "--locked", "--workspace", "--all-features", "--target=all"]
    tree += ["--edges=normal,build", "--prefix=none", "--format={p}|{l}|"]
    tree += ["--exclude=postroom-fuzz"]
    lines = subprocess.run(tree, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    crates = dict(line.split("|")[:2] for line in lines if line)
    refused = [
        crate
        for crate, licence in crates.items()
        if not is_permissive(licence) and (crate.split()[0], licence) not in EXCEPTIONS
    ]
    for crate in sorted(refused):
        print(f"{crate}: {crates[crate] or 'no licence is stated'}")
    print(f"{len(crates) - len(refused)} of {len(crates)} crates have an accepted licence.")
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
