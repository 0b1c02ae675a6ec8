"""How closely the probe looks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """Periods are in steps, and 0 turns a check off. Every rank must use the same profile."""

    scan_every: int = 100  # every value of every layer, rather than a sample
    replay_every: int = 1000
    replicas_every: int = 1000
    hunt_steps: int = 20  # how long suspicion makes every step a scan and a replay
    sampled_layers: int = 2
    limit: float = 1e4  # the magnitude over which a value may be bad
    clip: float = 1.0  # the gradient norm that the "clip" policy keeps to
    break_graphs: bool = False  # watch layers inside `torch.compile`, at the cost of its fusion

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value >= 0:
                raise ValueError(f"{name} must be 0 or more, not {value}")


RELIABLE = Profile()
DOUBTFUL = Profile(scan_every=1, replay_every=10, replicas_every=50, clip=0.5, break_graphs=True)
PROFILES = {"reliable": RELIABLE, "doubtful": DOUBTFUL}
