"""The possible causes of a case: which fault, on which part, and which jobs depend on it."""
