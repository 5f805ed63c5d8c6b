"""Real mail servers on loopback, for the tests and the benchmark. Standard library only."""
