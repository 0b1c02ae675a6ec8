"""What a job's hosts send over the network."""

from collections.abc import Set

import numpy as np

from graphsvc.scoring.observations import Observations
from graphsvc.scoring.stats.shifts import Floats, mean, quantile, sample

CHATTER = 1e8  # bytes a second; a NIC that sends less carries no collectives


def sent_by(seen: Observations, hosts: Set[str]) -> Floats | None:
    """The mean of their NICs, slot by slot. None if they never send more than chatter."""
    sent = _mean_of_nics(seen, hosts)
    return sent if sent is not None and quantile(sent, 0.9) > CHATTER else None


def send_nothing(seen: Observations, hosts: Set[str]) -> bool:
    """Their NICs are measured, and have carried no collective in any slot."""
    sent = _mean_of_nics(seen, hosts)
    return sent is not None and quantile(sent, 1.0) < CHATTER / 10


def _mean_of_nics(seen: Observations, hosts: Set[str]) -> Floats | None:
    traffic, rows_of = seen.series("sent_bytes"), seen.sending_nics
    rows = np.array([row for host in sorted(hosts) for row in rows_of.get(host, ())], np.intp)
    if traffic is None or not rows.size:
        return None
    return mean(traffic.values[sample(rows)], axis=0)
