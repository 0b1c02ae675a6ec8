"""What a question names: its cluster, its period and its subjects."""
