"""Why a job stopped: its output as a timeline, whose first failure that is no echo is the cause."""
