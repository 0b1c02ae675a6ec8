"""The catalogue: one declaration a fault, and the only home of what is known about each."""
