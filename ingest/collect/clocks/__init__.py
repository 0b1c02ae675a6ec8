"""Sets the clocks of several sources against each other, and says what it changed."""
