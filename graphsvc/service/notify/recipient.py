"""One address, with a queue and a thread of its own, so that it can hold up no other."""

import logging
import math
import threading
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

from graphsvc.ingest.collect.http import Http, StatusError
from graphsvc.ingest.collect.settings import checked_url, read_secret
from graphsvc.model.errors import BusyError, ConfigError, SourceError
from graphsvc.service.notification_settings import Notification
from graphsvc.service.notify import formats
from graphsvc.service.notify.notices import Notice
from graphsvc.service.notify.outbox import Outbox
from graphsvc.service.notify.silences import Silences

log = logging.getLogger(__name__)

_PAGERDUTY = "https://events.pagerduty.com/v2/enqueue"
# Alertmanager forgets its alerts when it restarts. A repeat pages nobody.
_REPEAT_S = 60.0
_TOO_MANY_REQUESTS = 429
_BACKS_OFF_S = 120.0


class Recipient:
    """A destination, or one `replica` of it."""

    def __init__(
        self, settings: Notification, replica: str, outbox: Outbox, public_url: str
    ) -> None:
        self.settings, self._replica, self._outbox = settings, replica, outbox
        self.name = settings.name
        if replica:
            self.name += "@" + "".join(urlsplit(_base_of(replica))[1:3])
        self.failure = ""
        self._public_url = public_url
        self._http = Http(settings, settings.timeout_s)
        self.silences = Silences(self._http)
        self._repeated = self._throttled = -math.inf
        self._thread: threading.Thread | None = None
        self._is_due = self._is_closed = False
        self._lock = threading.Lock()

    def wake(self, clock: Callable[[], float]) -> None:
        """Returns at once. What cannot be sent is tried again by the next call."""
        with self._lock:
            self._is_due = True
            if self._thread is None and not self._is_closed:
                self._thread = threading.Thread(target=self._run, args=[clock], daemon=True)
                self._thread.start()

    def wait(self, seconds: float | None = None) -> None:
        with self._lock:
            thread = self._thread
        if thread:
            thread.join(seconds)

    def stop(self) -> None:
        self._is_closed = True

    def close(self) -> None:
        self._http.close()

    def _run(self, clock: Callable[[], float]) -> None:
        while self._takes_a_turn():
            try:
                failure = self._deliver(clock())
            except (SourceError, ConfigError, BusyError) as error:
                failure = self._cause(error)
            except Exception:
                log.exception("notification %s failed", self.name)
                failure = "see the service's log"
            if failure and failure != self.failure and not self._is_closed:
                log.warning("notification %s failed: %s", self.name, failure)
            self.failure = failure

    def _takes_a_turn(self) -> bool:
        with self._lock:
            is_due, self._is_due = self._is_due and not self._is_closed, False
            if not is_due:
                self._thread = None
            return is_due

    def _deliver(self, now: float) -> str:
        """Gives the cause of a refusal. One incident that is refused holds up no other."""
        if 0 <= now - self._throttled < _BACKS_OFF_S:
            return self.failure
        waiting, failure, held = self._outbox.waiting(self.name), "", set[str]()
        newest = {notice.id: notice for notice in waiting.values()}
        is_alertmanager = self.settings.kind == "alertmanager"
        if is_alertmanager:
            failure = self._copy_silences(now)
        for position, notice in waiting.items():
            if notice.id in held or self._is_closed:
                continue
            try:
                is_sent = self._send(notice, notice.verdict != newest[notice.id].verdict, now)
            except StatusError as error:
                if error.status == _TOO_MANY_REQUESTS:
                    self._throttled = now
                    raise
                failure = self._cause(error)
                held.add(notice.id)
                continue
            self._outbox.remove(position)
            if is_sent:
                log.info("notified %s of incident %s: %s", self.name, notice.id, notice.event)
            if is_sent and is_alertmanager and notice.pages:
                # It tells nobody of an alert that ends as soon as it has come.
                held.add(notice.id)
        if is_alertmanager and not self._is_closed:
            self._repeat(now, set(newest))
        return failure

    def _send(self, notice: Notice, is_overtaken: bool, now: float) -> bool:
        """Nobody is paged for a verdict that was replaced or rejected while it waited."""
        settings, link = self.settings, self._link(notice)
        if settings.kind == "alertmanager":
            notice = replace(notice, wanted=False) if is_overtaken else notice
            if alerts := formats.alerts(notice, link, now):
                self._post_alerts(alerts)
            return bool(alerts)
        if settings.kind == "pagerduty":
            if is_overtaken if notice.pages else not notice.paged_as:
                return False
            key = read_secret(settings.routing_key_file, settings.routing_key_env)
            document = formats.pagerduty(notice, link, key)
        else:
            document = (formats.slack if settings.kind == "slack" else formats.webhook)(
                notice, link
            )
        once = f"graphsvc-{notice.id}" + (f"-{notice.number}" if notice.number > 1 else "")
        self._http.post(self._address(), document, {"Idempotency-Key": once})
        return True

    def _copy_silences(self, now: float) -> str:
        """Gives the cause of a failure, which holds up no page."""
        try:
            self.silences.copy_to(_base_of(self._address()), now)
        except SourceError as error:
            return f"silences: {self._cause(error)}"
        return ""

    def _repeat(self, now: float, left_out: set[str]) -> None:
        if 0 <= now - self._repeated < _REPEAT_S:
            return
        alerts = [
            alert
            for notice in self._outbox.still_open(self.name).values()
            if notice.pages and notice.id not in left_out
            for alert in formats.alerts(replace(notice, paged_as={}), self._link(notice), now)
        ]
        if alerts:
            self._post_alerts(alerts)
        self._repeated = now

    def _post_alerts(self, alerts: object) -> None:
        self._http.post(f"{_base_of(self._address())}/api/v2/alerts", alerts, {})

    def _cause(self, error: Exception) -> str:
        """Every reader sees it, and a refusal's body may quote the address or the key."""
        settings = self.settings
        has_secret = settings.kind != "alertmanager" or settings.url_file or settings.url_env
        return error.answer if has_secret and isinstance(error, StatusError) else str(error)

    def _link(self, notice: Notice) -> str:
        return f"{self._public_url}/incidents/{notice.id}"

    def _address(self) -> str:
        file, variable = self.settings.url_file, self.settings.url_env
        if not (file or variable):
            return self._replica or self.settings.url or _PAGERDUTY
        try:
            return checked_url(read_secret(file, variable))
        except ValueError as error:
            raise ConfigError(f"{file or variable} {error}") from None


def _base_of(alertmanager: str) -> str:
    return alertmanager.rstrip("/").removesuffix("/api/v2/alerts")
