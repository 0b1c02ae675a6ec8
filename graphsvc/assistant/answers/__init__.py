"""The built-in answers, one module for each subject."""
