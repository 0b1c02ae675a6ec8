"""After each diagnosis, queues what each destination has yet to hear. Sending never blocks it."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

from graphsvc.graph.database import Database
from graphsvc.model.errors import BusyError, DatabaseError
from graphsvc.service.config import Config
from graphsvc.service.notify.cases import Case, read_cases
from graphsvc.service.notify.notices import (
    Notice,
    ending,
    heard_in_version_1,
    next_notice,
    refreshed,
)
from graphsvc.service.notify.outbox import Outbox
from graphsvc.service.notify.recipient import Recipient

log = logging.getLogger(__name__)

_LAST_ANSWERS_S = 5.0


class Notifier:
    def __init__(
        self, config: Config, database: Database, folder: Path, clock: Callable[[], float]
    ) -> None:
        self._database, self._cluster, self._clock = database, config.cluster, clock
        self.outbox = Outbox(folder)
        recipients = (
            Recipient(each, replica, self.outbox, config.server.url)
            for each in config.notifications
            for replica in each.urls or [""]
        )
        self.recipients = list({each.name: each for each in recipients}.values())
        self._trouble = ""

    @property
    def failing(self) -> dict[str, str]:
        """The cause, by recipient."""
        causes = {each.name: self._trouble or each.failure for each in self.recipients}
        return {name: cause for name, cause in causes.items() if cause}

    def is_up(self, recipient: str) -> bool:
        return recipient not in self.failing

    def waiting(self, recipient: str) -> float:
        try:
            return self.outbox.count(recipient)
        except BusyError:
            return math.nan

    def queue(self, now: float) -> None:
        """Call it between diagnoses: one under way has yet to mark what is beneath a window."""
        if not self.recipients:
            return
        try:
            still_open = {each: self.outbox.still_open(each.name) for each in self.recipients}
            ids = {incident for heard in still_open.values() for incident in heard}
            cases = read_cases(self._database, self._cluster, now, ids)
            for recipient, heard in still_open.items():
                recipient.silences.follow(cases, now)
                self._queue_for(recipient, heard, cases, now)
            self._trouble = ""
        except (BusyError, DatabaseError) as error:
            if str(error) != self._trouble:
                log.error("notifications cannot be queued: %s", error)
            self._trouble = str(error)
        except Exception:  # the diagnosis stands
            log.exception("notifications cannot be queued")
            self._trouble = "see the service's log"

    def send(self) -> None:
        """Returns at once."""
        for recipient in self.recipients:
            recipient.wake(self._clock)

    def wait(self) -> None:
        for recipient in self.recipients:
            recipient.wait()

    def close(self) -> None:
        """Waits a little for a notification under way, which is sent again unless recorded."""
        deadline = time.monotonic() + _LAST_ANSWERS_S
        for recipient in self.recipients:
            recipient.stop()
        for recipient in self.recipients:
            recipient.wait(max(deadline - time.monotonic(), 0))
            recipient.close()
        self.outbox.close()

    def _queue_for(
        self, recipient: Recipient, still_open: dict[str, Notice], cases: list[Case], now: float
    ) -> None:
        settings, ids = recipient.settings, {case.incident.id for case in cases}
        stored = still_open | self.outbox.heard(recipient.name, ids - still_open.keys())
        news = [ending(heard, now) for heard in still_open.values() if heard.id not in ids]
        known = []
        for case in cases:
            heard = stored.get(case.incident.id) or heard_in_version_1(case, settings, now)
            if notice := next_notice(case, heard, settings, now):
                news.append(notice)
            elif heard:
                is_repeated = settings.kind == "alertmanager" and heard.pages
                known.append(refreshed(heard, case) if is_repeated else heard)
        self.outbox.put(recipient.name, news, [n for n in known if n != stored.get(n.id)])
