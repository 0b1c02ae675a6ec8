"""Actions as lines of text."""

from graphsvc.actions.model import Action, Breaker, Entry, Proposal
from graphsvc.model.times import iso
from graphsvc.service.paging import Page


def joined(lines: list[str]) -> str:
    """Names and reasons are other people's text, and must not steer the terminal."""
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def listing(page: Page[Action], breaker: Breaker) -> list[str]:
    lines = [standing(breaker)] if breaker.tripped is not None else []
    if not page.items:
        return [*lines, "There is no such action. `graphsvc action propose` proposes some."]
    lines.append(f"{'id':<12}{'proposed':<22}{'state':<13}action")
    for each in page.items:
        remark = f" (blocked: {each.blocked})" if each.blocked else ""
        remark += " (still out of service)" if each.holding else ""
        lines.append(f"{each.id:<12}{iso(each.proposed):<22}{each.state:<13}{each.summary}{remark}")
    return lines + [f"{page.total - len(page.items):,} more: raise --limit."] * page.has_next


def proposals(found: list[Proposal]) -> list[str]:
    lines = []
    for proposal in found:
        lines += [line for action in proposal.actions for line in details(action)]
        if proposal.note:
            lines.append(f"Incident {proposal.incident}: {proposal.note}")
    return lines or ["No incident is open."]


def details(action: Action) -> list[str]:
    rows = [
        ("Answers", f"incident {action.incident}, {action.kind} on {action.root}"),
        ("Effect", action.blast.summary),
        *(("Runs", command) for command in action.commands),
        ("Blocked", action.blocked),
        ("Limits", action.limits if action.limits != action.blocked else ""),
        *(("To undo", command) for command in action.undo_commands),
        ("Terms", action.terms),
        ("Result", action.result),
        ("Recovery", action.recovery.replace("_", " ")),
    ]
    heading = f"{action.id}  {action.summary} ({action.state})"
    return [heading, *(f"  {name:<10}{text}" for name, text in rows if text)]


def audit(log: list[Entry]) -> list[str]:
    return [
        f"  {iso(each.at)}  {each.who} ({each.channel}) {each.event}"
        + (f": {each.text}" if each.text else "")
        for each in log
    ]


def standing(breaker: Breaker) -> str:
    if breaker.tripped is None:
        return "The breaker is not tripped."
    return f"The breaker tripped at {iso(breaker.tripped)}: {breaker.reason}."
