"""Runs real MCP hosts against postroom, with a scripted model and no network."""
