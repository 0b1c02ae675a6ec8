"""Which checks a step gets. Replays and votes are collective, so all ranks must reckon alike."""

import math

import torch

from graphsvc.probe.profiles import Profile
from graphsvc.probe.tensors import Fetch, any_rank

POLL_EVERY = 5
REST_FACTOR = 10  # so that hunts take at most about a tenth of all steps


class Schedule:
    """One rank's suspicion starts a hunt on all, in which every step is scanned and replayed."""

    def __init__(self, profile: Profile, device: torch.device) -> None:
        self._profile, self._device = profile, device
        self._count = 1  # the step under way
        self._hunt_began = -math.inf
        self._suspicious = False
        self._poll: Fetch | None = None

    @property
    def hunting(self) -> bool:
        return self._count < self._hunt_began + self._profile.hunt_steps

    @property
    def replays(self) -> bool:
        return self.hunting or self._due(self._profile.replay_every)

    @property
    def scans(self) -> bool:
        return self.replays or self._due(self._profile.scan_every)

    @property
    def compares_replicas(self) -> bool:
        every = self._profile.replicas_every
        return self._due(every) or (every > 0 and self._count == self._hunt_began)

    def advance(self, suspicious: bool) -> None:
        self._suspicious |= suspicious
        if self._profile.hunt_steps and self._due(POLL_EVERY):
            # The answer is read one poll later, when it has long arrived and nothing need wait.
            rested = self._count >= self._hunt_began + REST_FACTOR * self._profile.hunt_steps
            if rested and self._poll is not None and self._poll.values()[0]:
                self._hunt_began = self._count + 1
            self._poll = any_rank(self._suspicious, self._device)
            self._suspicious = False
        self._count += 1

    def _due(self, every: int) -> bool:
        return every > 0 and self._count % every == 0
