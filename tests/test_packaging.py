import tomllib

from support import ROOT


def test_every_package_is_listed():
    """setuptools silently leaves an unlisted one out of the wheel."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(("graphsvc", *path.parent.relative_to(ROOT).parts)).replace(".graphsvc", "")
        for top in ("graphsvc", "ingest", "cypher")
        for path in (ROOT / top).rglob("*.py")
    }
    assert set(listed) == found
