"""What a live cluster keeps outside the graph, and copies of it."""
