"""Each question of the cookbook has one answer, in Cypher, in GraphQL and in the notebook."""

import json
import re
import uuid
from itertools import chain, product

import pandas as pd
import pytest

from graphsvc.graph.clusters import drop_cluster
from support import ROOT

PAGE = (ROOT / "docs/cookbook.md").read_text("utf-8")
RECIPE = r"^## (.+?)\n.*?```cypher\n(.+?)```\s+```graphql\n(.+?)```"
RECIPES = {title: texts for title, *texts in re.findall(RECIPE, PAGE, re.DOTALL | re.MULTILINE)}
NOTEBOOK = json.loads((ROOT / "notebooks/cookbook.ipynb").read_text("utf-8"))
_, SET_UP, *CELLS, _ = ("".join(cell["source"]) for cell in NOTEBOOK["cells"])
CODE = {title[3:]: code for title, code in zip(CELLS[::2], CELLS[1::2], strict=True)}
# What the simulator planted, by the number of the question: how the first row must begin.
FIRST = {
    1: "gpu/n0007/4",
    3: "gpu/n0011/0",
    4: "host/n0009",
    5: "gpu/n0010/1",
    6: "port/spine-03/swp7",
    9: "4101",
    10: "host/n0007",
    13: "gpu/n0010/1",
    14: "4107",
    15: "job/4101",
}


@pytest.fixture(scope="module")
def client(database):
    names, cluster = {}, f"test-{uuid.uuid4().hex}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHSVC_NEO4J_URI", database.address.uri)
        patch.setenv("GRAPHSVC_NEO4J_PASSWORD", database.address.password)
        exec(SET_UP.replace("notebook-cookbook", cluster), names)
    with names["client"] as opened:
        yield opened
    drop_cluster(database, cluster)


def rows_in(answer):
    """Nested objects and lists as a table, with one row for each innermost item."""
    if isinstance(answer, list):
        return [row for item in answer for row in rows_in(item)]
    if isinstance(answer, dict):
        return [tuple(chain(*parts)) for parts in product(*map(rows_in, answer.values()))]
    return [(answer,)]


def rows_of(frame):
    if "incident.series" in frame:
        kept = json.loads(frame["incident.series"][0])
        return [(each["part"], each["signal"], v) for each in kept for v in each["values"]]
    return [tuple(None if pd.isna(v) else v for v in row) for row in frame.itertuples(index=False)]


def test_the_page_and_the_notebook_ask_the_same_fifteen():
    assert list(RECIPES) == list(CODE) and len(RECIPES) == 15


@pytest.mark.parametrize("title", RECIPES, ids=lambda title: title.partition(".")[0])
def test_the_three_answers_agree(client, title):
    cypher, graphql = RECIPES[title]
    *steps, shown = CODE[title].splitlines()
    names = {"client": client}
    exec("\n".join(steps), names)

    answer = rows_of(client.cypher(cypher))
    assert answer and answer == rows_in(client.graphql(graphql)) == rows_of(eval(shown, names))
    assert answer[0][0] == FIRST.get(int(title.partition(".")[0]), answer[0][0])
