"""One incident per cause: alerts folded in, history kept."""
