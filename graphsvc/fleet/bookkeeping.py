"""Gives every moment of a job's attempts to a category. It needs no database and no clock."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from graphsvc.fleet.account import Account, Attempt, Line
from graphsvc.fleet.evidence import SLACK_S, STOPPED, Evidence, Harm
from graphsvc.fleet.legs import Leg, legs_of, usual_pace
from graphsvc.fleet.progress import Marks
from graphsvc.scoring.job.health import LONGEST_CHECKPOINT_S

# A longer wait for the first sign of work is more likely a gap in what we are told.
LONGEST_START_S = 3600.0
# A job that fails sooner than this, with no sign of work, never ran and was not interrupted.
_SHORTEST_RUN_S = 600.0
_UNDECIDED_S = 4 * 3600.0
_INTERRUPTED = ("failed", "node_fail", "requeued")


class Bookkeeper:
    """Books from where an account was settled until now, and settles it again at `horizon`.

    What follows the horizon is provisional, since the verdict on it may still change.
    `watched_since` is the time from which nothing that the job logged can have been missed.
    """

    def __init__(
        self, account: Account, evidence: Evidence, horizon: float, watched_since: float
    ) -> None:
        self.lines: list[Line] = []
        self.settled = account
        self._account, self._evidence = replace(account), evidence
        self._since, self._horizon, self._watched_since = account.settled, horizon, watched_since
        self._gpus = 0

    def book(self, attempts: Sequence[Attempt], now: float) -> None:
        self._account.expected_s = self._evidence.expected_s or self._account.expected_s
        for attempt in attempts:
            end = min(attempt.end or now, now)
            if end > max(self._since, attempt.start):
                self._book_attempt(attempt, end)

    def _book_attempt(self, attempt: Attempt, end: float) -> None:
        account, marks = self._account, self._evidence.marks
        self._gpus = attempt.gpus
        if account.attempt != attempt.start:
            account.attempt, account.started, account.time = attempt.start, False, None
            account.ranks = account.reporting = account.dropped = 0
            account.gave_up = None
        repeated = (marks.steps == account.step) & (marks.times < (account.time or 0) + SLACK_S)
        after = attempt.start if account.time is None else account.time
        marks = marks[(marks.times > after) & (marks.times <= end) & ~repeated]
        account.pace_s, account.stride = usual_pace(marks, account)
        position = account.time or self._start_up(attempt, marks, end)
        if account.time is None and len(marks):
            self._first_step(position, marks)
            marks = marks[marks.times > marks.times[0]]
        for leg in legs_of(marks, account, self._evidence, self._horizon):
            self._book_leg(leg)
        self._book_end(attempt, account.time or position, end)

    def _start_up(self, attempt: Attempt, marks: Marks, end: float) -> float:
        """Returns when it was over."""
        account, evidence, start = self._account, self._evidence, attempt.start
        if account.started:
            return start
        busy = next((max(a, start) for a, b in evidence.busy if b > start + SLACK_S), math.inf)
        stepping = math.inf
        if len(marks):
            stepping = max(start, marks.times[0] - account.stride * (account.pace_s or 0))
        ready = float(stepping if stepping < busy + SLACK_S else busy)
        is_restart = attempt.number > 1
        if ready > end and end - start <= LONGEST_START_S:
            is_known = is_restart and account.reached >= 0
            if is_known and not evidence.harms_in(start + 2 * SLACK_S, end, ["hung"]):
                self._put(start, end, "restart", account.stopped_by)
                return end
            return start
        account.started = True
        from_the_top = len(marks) and marks.steps[0] <= 2 * account.stride
        loaded = evidence.logged(["checkpoint_load"], start, ready + SLACK_S)
        if ready - start > LONGEST_START_S or not (
            start >= self._watched_since or from_the_top or loaded
        ):
            return start
        self._put(start, ready, *(("restart", account.stopped_by) if is_restart else ("startup",)))
        self._settle(ready)
        return ready

    def _first_step(self, position: float, marks: Marks) -> None:
        account, time, step = self._account, float(marks.times[0]), int(marks.steps[0])
        began = max(position, time - account.stride * (account.pace_s or 0))
        self._book_silence(position, began)
        self._settle_within(position, began)
        account.ranks = account.reporting = int(marks.ranks[0])
        leg = Leg(began, time, step, max(account.reached, step), account.ranks, account.pace_s or 0)
        self._book_leg(replace(leg, redone=step <= account.reached))

    def _book_leg(self, leg: Leg) -> None:
        account = self._account
        resumed = leg.start + leg.pause_s
        if leg.pause_s or leg.fell_back or leg.ranks != account.reporting:
            account.gave_up = account.gave_up or self._evidence.first_failure(leg.start, leg.end)
            self._settle_within(leg.start, resumed)
            leg = self._book_pause(leg, resumed)
        if leg.saved:
            self._count(leg.end, "checkpoints")
        self._book_work(leg, resumed)
        account.time, account.step, account.reached = leg.end, leg.step, leg.reached
        account.pace_s, account.gave_up = leg.pace_s or account.pace_s, None
        self._settle(leg.end)

    def _book_pause(self, leg: Leg, end: float) -> Leg:
        account, evidence, start = self._account, self._evidence, leg.start
        stopped = bool(evidence.harms_in(start, end, STOPPED))
        failed = stopped or account.gave_up is not None
        loaded = bool(evidence.logged(["checkpoint_load"], start, leg.end))
        restarted = loaded or (leg.fell_back and (failed or leg.step > 2 * account.stride))
        restarted = restarted and leg.pause_s > 0
        paused = leg.pause_s > 0 and not leg.saved and not leg.unseen
        # Ranks that fall silent with no sign of a failure may only have lost their telemetry.
        shrank = 0 < leg.ranks < account.reporting and (failed or paused or restarted)
        if leg.saved:
            start = self._book_checkpoint(start, end, undisturbed=not (failed or restarted))
        if restarted or shrank:
            cause = evidence.stopped_by(start, end)
            self._count(leg.end, "restarts" if restarted else "replica_drops", cause)
            gave_up = min(end, max(start, account.gave_up or (end if stopped else start)))
            self._put(start, gave_up, "hang", cause)
            self._put(gave_up, end, "restart", cause)
            account.stopped_by = cause if restarted else account.stopped_by
            if shrank:
                account.dropped += account.reporting - leg.ranks
                account.dropped_by = cause
        elif account.dropped and leg.ranks > account.reporting:
            self._put(start, end, "restart", account.dropped_by)
        elif leg.fell_back:
            # The count begins again with no failure: another run in the same allocation.
            self._put(start, end, "startup")
            leg = replace(leg, redone=False, reached=leg.step)
        elif leg.unseen:
            self._book_silence(start, end, can_hang=False)
        elif not stopped and (slow := evidence.harms_in(start, end, ["slow"])):
            self._charge(start, end, 1.0, slow)
        else:
            self._book_silence(start, end, can_work=False)
        account.ranks, account.reporting = max(account.ranks, leg.ranks), leg.ranks
        account.dropped = min(account.dropped, account.ranks - leg.ranks)
        return leg

    def _book_checkpoint(self, start: float, end: float, *, undisturbed: bool) -> float:
        """Returns when it was over."""
        account = self._account
        events = self._evidence.logged(["checkpoint_start", "checkpoint_end"], start - 1, end + 1)
        timed = {e.kind: e.time or 0 for e in events if not e.facts.get("estimated_time")}
        seconds = end - start if undisturbed else account.checkpoint_s or 0.0
        if "checkpoint_end" in timed:
            seconds = timed["checkpoint_end"] - timed.get("checkpoint_start", start)
        end = min(end, start + max(0.0, seconds))
        slow, usual = self._evidence.harms_in(start, end, ["slow"]), account.checkpoint_s
        if slow and usual and end - start > 2 * usual:
            self._put(start, start + usual, "checkpoint")
            self._charge(start + usual, end, 1.0, slow)
        else:
            self._put(start, end, "checkpoint")
            account.checkpoint_s = (end - start + (usual or end - start)) / 2
        return end

    def _book_work(self, leg: Leg, start: float) -> None:
        account, end = self._account, leg.end
        present = leg.ranks / (account.ranks - account.dropped) if leg.ranks else 1.0
        self._put(start, end, "unknown", share=1 - present)
        slow = self._evidence.harms_in(start, end, ["slow"])
        slow_share = leg.slow_share if account.expected_s else _slow_share(slow)
        self._charge(start, end, present * slow_share, slow)
        what = ("redone", account.stopped_by) if leg.redone else ("productive", "")
        if leg.spoiled_by is not None:
            what = "redone", leg.spoiled_by
        self._put(start, end, *what, share=present * (1 - slow_share))

    def _book_end(self, attempt: Attempt, start: float, end: float) -> None:
        """From the last sign of progress until the attempt ended, or until now."""
        account, evidence = self._account, self._evidence
        account.gave_up = account.gave_up or evidence.first_failure(start, end + 1)
        over = attempt.end == end
        if account.started:
            self._settle_within(start, end)
        hung = evidence.harms_in(max(start, end - SLACK_S), end, ["hung"])
        cause = evidence.stopped_by(max(start, end - LONGEST_START_S), end)
        ran = account.started or cause or end - attempt.start > _SHORTEST_RUN_S
        interrupted = over and bool(hung or (ran and attempt.status in _INTERRUPTED))
        if account.time and evidence.logged(["checkpoint_start"], start - 1, start + SLACK_S):
            saving = min(end, start + LONGEST_CHECKPOINT_S)
            start = self._book_checkpoint(start, saving, undisturbed=not (hung or interrupted))
        if account.time and account.gave_up:
            gave_up = min(end, max(start, account.gave_up))
            self._put(start, gave_up, "hang", cause)
            self._put(gave_up, end, "restart" if over else "hang", cause)
        elif interrupted and account.time and end - start <= SLACK_S:
            self._put(start, end, "restart", cause)
        else:
            self._book_silence(start, end)
        if interrupted:
            self._count(end, "restarts", cause)
            account.stopped_by = cause
        if over:
            self._settle(end)

    def _book_silence(
        self, start: float, end: float, *, can_hang: bool = True, can_work: bool = True
    ) -> None:
        """Where no step says what the job did, the diagnosis and its GPUs' activity may."""
        if end <= max(start, self._since):
            return
        evidence, attempt = self._evidence, self._account.attempt or 0
        stops = [
            (
                start if harm.since < start + SLACK_S else harm.since,
                end if harm.until > end - SLACK_S else harm.until,
                harm.incident,
            )
            for harm in evidence.harms_in(start, end, STOPPED)
            if can_hang and harm.since >= attempt
        ]
        busy = evidence.busy if can_work else ()
        slow = [(harm.since, harm.until) for harm in evidence.harms_in(start, end, ["slow"])]
        spans = [*((since, until) for since, until, _ in stops), *busy, *slow]
        cuts = {time for span in spans for time in span if start < time < end}
        for a, b in pairwise(sorted({start, end, *cuts})):
            if causes := [cause for since, until, cause in stops if since <= a < until]:
                self._put(a, b, "hang", causes[0])
            elif any(since <= a < until for since, until in busy):
                harms = [h for h in evidence.harms_in(a, b, ["slow"]) if h.since <= a < h.until]
                useful = 1 - _slow_share(harms)
                self._put(a, b, "productive", share=useful)
                self._put(a, b, "inferred", share=useful)
                self._charge(a, b, 1 - useful, harms)
            else:
                self._put(a, b, "unknown")

    def _charge(self, start: float, end: float, share: float, slow: list[Harm]) -> None:
        """A slowdown is shared equally among the incidents that lasted through each part of it."""
        cuts = {time for harm in slow for time in (harm.since, harm.until) if start < time < end}
        for a, b in pairwise(sorted({start, end, *cuts})):
            during = [harm for harm in slow if harm.incident and harm.since <= a < harm.until]
            causes = [
                harm.incident for harm in during or self._evidence.harms_in(a, b, ["slow"])[:1]
            ]
            for cause in causes or [""]:
                self._put(a, b, "slowdown", cause, share / max(1, len(causes)))

    def _put(
        self, start: float, end: float, column: str, incident: str = "", share: float = 1.0
    ) -> None:
        """GPUs that were dropped wait to rejoin, whatever the others do."""
        account, start = self._account, max(start, self._since)
        waiting = self._gpus * account.dropped / account.ranks if account.dropped else 0.0
        if start < end and share:
            self.lines.append(Line(start, end, column, incident, (self._gpus - waiting) * share))
            if waiting and column != "inferred":
                self.lines.append(Line(start, end, "restart", account.dropped_by, waiting * share))

    def _count(self, time: float, column: str, incident: str = "") -> None:
        if time > self._since:
            self.lines.append(Line(time, time, column, incident, 1.0))

    def _settle(self, time: float) -> None:
        if self.settled.settled <= time <= self._horizon:
            self.settled = replace(self._account, settled=time)

    def _settle_within(self, start: float, end: float) -> None:
        """Settles a silence that outlasts the horizon, unless it is only the log's rhythm."""
        account, evidence = self._account, self._evidence
        if not start + 3 * account.stride * (account.pace_s or 0) < self._horizon < end:
            return
        # Only what comes next tells a hang from a restart, or from a log that fell silent.
        stopped = account.gave_up or evidence.harms_in(start, end, STOPPED)
        idle = all(until < start + SLACK_S for _, until in evidence.busy)
        if account.time and stopped and idle and self._horizon < start + _UNDECIDED_S:
            self._settle(account.gave_up or start)
        else:
            self._settle(self._horizon)


def _slow_share(harms: list[Harm]) -> float:
    return 1 - 1 / max([1.0, *(harm.slowdown or 1.0 for harm in harms)])
