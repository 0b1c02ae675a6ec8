"""The process itself: its threads, workers, memory, log and metrics."""
