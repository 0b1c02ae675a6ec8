"""What a job prints when it fails, and what its launchers print about it."""
