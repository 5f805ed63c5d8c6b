"""Breaks connections, processes and disks under the real binary. See docs/reliability.md."""
