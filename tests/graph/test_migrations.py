from concurrent.futures import ThreadPoolExecutor

import pytest

from graphsvc.graph.migrations import (
    apply_migrations,
    bundled_migrations,
    migrate,
    split_statements,
)
from graphsvc.model.errors import DatabaseError


@pytest.fixture
def schema(database, cluster):
    yield cluster
    database.run("MATCH (s:Schema {name: $name}) DELETE s", {"name": cluster}, write=True)


def step(schema, mark):
    """Leaves a mark each time it runs, on a node of its own."""
    return f"CREATE (:MigrationMark {{schema: '{schema}', mark: '{mark}'}});\n"


def take_marks(database, schema):
    rows = database.run(
        "MATCH (m:MigrationMark {schema: $schema}) WITH m, m.mark AS mark DELETE m RETURN mark",
        {"schema": schema},
        write=True,
    )
    return sorted(row["mark"] for row in rows)


def version(database, schema):
    return database.read("schema/version", schema=schema)[0]["version"]


def test_the_bundled_migrations_are_numbered_without_gaps_and_applied(database):
    numbers = list(bundled_migrations())
    assert numbers == list(range(1, len(numbers) + 1))
    assert version(database, "graphsvc") == numbers[-1]


def test_an_up_to_date_database_costs_one_read(database):
    before = database.statements_run
    migrate(database)
    assert database.statements_run == before + 1


def test_only_the_missing_migrations_run(database, schema):
    first = {1: step(schema, "a") + step(schema, "b")}
    apply_migrations(database, schema, first)
    apply_migrations(database, schema, {**first, 2: step(schema, "c")})
    assert take_marks(database, schema) == ["a", "b", "c"]
    assert version(database, schema) == 2


def test_a_newer_schema_is_refused_untouched(database, schema):
    apply_migrations(database, schema, {1: "RETURN 1;", 2: "RETURN 2;"})
    with pytest.raises(DatabaseError, match="version 2, and this graphsvc knows 1"):
        apply_migrations(database, schema, {1: step(schema, "a")})
    assert (version(database, schema), take_marks(database, schema)) == (2, [])


def test_a_failed_migration_is_not_counted_and_frees_the_lock(database, schema):
    with pytest.raises(DatabaseError, match="Invalid input"):
        apply_migrations(database, schema, {1: "RETURN 1;", 2: "NONSENSE;"})
    assert version(database, schema) == 1
    apply_migrations(database, schema, {1: "RETURN 1;", 2: "RETURN 2;"})
    assert version(database, schema) == 2


def test_commands_at_once_run_each_migration_once(database, schema):
    migrations = {1: step(schema, "a"), 2: step(schema, "b")}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: apply_migrations(database, schema, migrations), range(4)))
    assert take_marks(database, schema) == ["a", "b"]


def test_statements_end_only_at_a_semicolon_that_ends_a_line():
    script = "// why;\nRETURN 'a;b'\n  AS x; // note\r\nRETURN 2;\n// the end\n"
    assert split_statements(script) == ["RETURN 'a;b'\n  AS x", "RETURN 2"]
