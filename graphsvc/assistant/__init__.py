"""Questions in words, and the tools that answer them."""
