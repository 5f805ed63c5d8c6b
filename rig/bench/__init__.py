"""Measures postroom beside its peers. `rows/__init__.py` says how to add a row."""
