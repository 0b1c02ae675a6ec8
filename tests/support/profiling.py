"""Runs the shipped statements under PROFILE, with the parameters that the product gives them."""

from collections import Counter, defaultdict

from graphsvc.cypher import statement
from graphsvc.graph.database import Database
from support import ROOT

SHIPPED = sorted(
    path.relative_to(ROOT / "cypher").with_suffix("").as_posix()
    for path in (ROOT / "cypher").rglob("*.cypher")
    if path.parent.name != "migrations"
)


def _described(step):
    return step["operatorType"].partition("@")[0], step["args"].get("Details", "")


def steps_of(plan):
    yield plan
    for child in plan.get("children", ()):
        yield from steps_of(child)


class ProfilingDatabase(Database):
    def __init__(self, address):
        super().__init__(address)
        self.hits, self.calls = Counter(), Counter()
        self.steps = defaultdict(set)  # each (operator, what it reads)
        self._names = {statement(name): name for name in SHIPPED}

    def run(self, text, parameters=None, *, write=False):
        return self.profile(self._names[text], text, parameters, write=write)

    def profile(self, name, text, parameters=None, *, write=False):
        def work(transaction):
            # Two runs can be compared only if the plan stays as it is.
            result = transaction.run(f"CYPHER replan=skip PROFILE {text}", parameters)
            return [dict(record.items()) for record in result], result.consume().profile

        with self.driver.session(database=self.address.database) as session:
            rows, plan = session.execute_write(work) if write else session.execute_read(work)
        self._note(name, plan)
        return rows

    def plan(self, name):
        """Runs nothing."""
        with self.driver.session(database=self.address.database) as session:
            self._note(name, session.run(f"EXPLAIN {statement(name)}").consume().plan)

    def _note(self, name, plan):
        self.calls[name] += 1
        for step in steps_of(plan):
            self.steps[name].add(_described(step))
            # Scans are judged apart. Their hits would count other tests' clusters.
            if not any("Scan" in s["operatorType"] for s in (step, *step.get("children", ()))):
                self.hits[name] += step.get("dbHits", 0)
