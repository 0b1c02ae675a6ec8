"""A site's own commands and signed webhooks."""

import hashlib
import hmac
import json
import shlex
import time

import httpx

from graphsvc.actions.effects import Deadline, EffectError, brief, plain, run
from graphsvc.actions.model import Action
from graphsvc.actions.settings import PLACEHOLDER, Hook
from graphsvc.ingest.collect.deadlines import WholeDeadline
from graphsvc.ingest.collect.settings import read_secret
from graphsvc.model.errors import ConfigError


class SiteHook:
    def __init__(self, hook: Hook, deadline: Deadline) -> None:
        self._hook, self._deadline = hook, deadline

    def describe(self, action: Action, undo: bool) -> list[str]:
        if self._hook.url:
            # The rest of a webhook's address is often a secret.
            return [f"POST to {httpx.URL(self._hook.url).host}, signed"]
        words = _filled(self._hook.undo if undo else self._hook.command, action)
        return [shlex.join(words)] if words else []

    def apply(self, action: Action) -> str:
        if self._hook.url:
            return self._post(self._hook.url, action, "apply")
        return self._run(self._hook.command, action)

    def undo(self, action: Action) -> str:
        if self._hook.url:
            return self._post(self._hook.url, action, "undo")
        if not self._hook.undo:
            return f"{self._hook.name} has no undo command; {action.root} is noted as in service"
        return self._run(self._hook.undo, action)

    def still_holds(self, action: Action) -> bool:
        return True

    def _run(self, template: list[str], action: Action) -> str:
        output = run(_filled(template, action), self._deadline, {"GRAPHSVC_ACTION": action.id})
        return brief(output) or "it exited with 0"

    def _post(self, url: str, action: Action, event: str) -> str:
        message = {"event": event, "hook": action.hook, "action": action.id, "hosts": action.hosts}
        body, sent = json.dumps(message | action.values).encode(), f"{time.time():.0f}"
        signature = hmac.new(self._secret(), f"{sent}.".encode() + body, hashlib.sha256)
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": f"{action.id}-{event}",
            "X-Graphsvc-Timestamp": sent,
            "X-Graphsvc-Signature": f"sha256={signature.hexdigest()}",
        }
        try:
            transport = WholeDeadline(trust_env=False, most_bytes=0)
            with httpx.Client(transport=transport, timeout=self._deadline.left()) as client:
                status = client.post(url, content=body, headers=headers).status_code
        except httpx.HTTPError as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise EffectError(f"the webhook failed: {error}", uncertain=not unsent) from error
        if not 200 <= status < 300:
            raise EffectError(f"the webhook answered {status}", uncertain=status >= 500)
        return f"the webhook answered {status}"

    def _secret(self) -> bytes:
        try:
            return read_secret(self._hook.secret_file, "").encode()
        except ConfigError as error:
            raise EffectError(str(error)) from error


def _filled(template: list[str], action: Action) -> list[str]:
    values = action.values | {"action": action.id}
    if missing := set(PLACEHOLDER.findall(" ".join(template))) - values.keys():
        raise EffectError(f"{action.root} has no {{{min(missing)}}}")
    return [PLACEHOLDER.sub(lambda found: plain(values[found[1]]), word) for word in template]
