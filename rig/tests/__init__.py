"""End-to-end tests of the binary, and tests of the rig."""
