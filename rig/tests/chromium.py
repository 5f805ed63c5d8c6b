"""How the tests start Chromium, so that it calls nobody of its own accord."""

QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
