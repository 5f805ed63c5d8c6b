"""The licence audit reads SPDX expressions as their authors mean them."""

import pytest

from licences import is_permissive


@pytest.mark.parametrize(
    ("expression", "permissive"),
    [
        ("MIT/Apache-2.0", True),
        ("Apache-2.0 WITH LLVM-exception", True),
        ("MIT OR LGPL-2.1-or-later", True),
        ("(MIT OR GPL-3.0) AND Unicode-3.0", True),
        ("(MIT OR Apache-2.0) AND MPL-2.0", False),
        ("MIT AND (GPL-2.0 OR AGPL-3.0)", False),
        ("", False),
    ],
)
def test_expression(expression: str, permissive: bool) -> None:
    assert is_permissive(expression) == permissive
