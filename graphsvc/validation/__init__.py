"""Checks made on purpose: the cabling against its plan, and the tests to run on suspect hosts."""
