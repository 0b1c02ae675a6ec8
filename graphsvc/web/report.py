"""A diagnosis as one HTML file that needs no server and no network."""

import base64
import hashlib
import re
from importlib.resources import files

from graphsvc.model.report import Report
from graphsvc.service.views import Views
from graphsvc.web.incident_view import incident_view
from graphsvc.web.templating import render

_STATIC = files("graphsvc.web") / "static"
_FONT = "vendor/inter-latin-wght-normal.woff2"
_STYLES = ("vendor/uPlot.min.css", "base.css", "components.css")
_LIBRARIES = ("vendor/uPlot.iife.min.js", "vendor/cytoscape.min.js")
_MODULES = ("widget.js", "charts.js", "icons.js", "graph.js")
_LICENCES = ("uPlot", "cytoscape", "inter")
# Joined into one script, the modules see each other without these.
_LINKAGE = re.compile(r"^import .*\n|^export ", re.MULTILINE)


def html_report(views: Views, report: Report, job: str | None = None) -> bytes:
    """With `job`, the report has been cut down to that job."""
    font = base64.b64encode((_STATIC / _FONT).read_bytes()).decode()
    style = "\n".join(map(_text, _STYLES)).replace(_FONT, f"data:font/woff2;base64,{font}")
    libraries = ";\n".join(map(_text, _LIBRARIES))
    modules = _LINKAGE.sub("", "\n".join(map(_text, _MODULES)))
    policy = (
        f"default-src 'none'; script-src {_digest(libraries)} {_digest(modules)}; "
        f"style-src {_digest(style)}; img-src data:; font-src data:; base-uri 'none'"
    )
    return render(
        "report.html",
        report=report,
        incident_views=[incident_view(views, each.id, None) for each in report.incidents],
        job=job,
        other_incidents=views.incidents(status="open").total - len(report.incidents) if job else 0,
        links=None,
        policy=policy,
        style=style,
        libraries=libraries,
        modules=modules,
        licences=[_text(f"vendor/{each}.LICENSE") for each in _LICENCES],
    )


def _text(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


def _digest(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
