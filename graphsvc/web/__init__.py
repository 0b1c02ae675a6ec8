"""The web page and the one-file incident report."""
