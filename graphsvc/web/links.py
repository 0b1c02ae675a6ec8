"""The addresses of pages. Names go in the query, since they may hold slashes and dots."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode

from graphsvc.model import names


@dataclass(frozen=True, slots=True)
class Links:
    cluster: str | None = None  # None for the service's own

    def page(self, path: str, **query: object) -> str:
        query["cluster"] = self.cluster
        given = {key: value for key, value in query.items() if value not in (None, "")}
        encoded = urlencode(given, safe="/:", errors="replace", quote_via=quote)
        return f"{path}?{encoded}" if given else path

    def incident(self, incident_id: str, deed: str = "") -> str:
        return self.page(f"/incidents/{quote(incident_id, safe='')}" + (deed and f"/{deed}"))

    def part(self, name: str) -> str:
        kind = names.kind_of(name)
        if kind == "incident":
            return self.incident(names.id_of(name))
        if kind == "job":
            return self.page("/job", id=names.id_of(name))
        return self.page("/part", name=name)


def local_address(address: str) -> str:
    """An address to go back to, which must not lead to another site."""
    is_local = address.startswith("/") and not address.startswith(("//", "/\\"))
    return address if is_local and address.isprintable() else "/"
