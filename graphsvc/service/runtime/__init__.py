"""The process itself: its threads, workers, memory and log."""
