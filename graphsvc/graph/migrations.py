"""Brings a database up to this release's schema, from the files in cypher/migrations.

Neo4j commits each schema change alone, so a migration that was interrupted is run again from its
start: every statement must be safe to repeat.
"""

import re
from collections.abc import Mapping
from contextlib import suppress

from neo4j.exceptions import DriverError, Neo4jError

from graphsvc.cypher import names_in, statement
from graphsvc.graph.database import Database
from graphsvc.model.errors import DatabaseError


def migrate(database: Database) -> None:
    apply_migrations(database, "graphsvc", bundled_migrations())


def bundled_migrations() -> dict[int, str]:
    return {
        int(name.removeprefix("migrations/").partition("_")[0]): statement(name)
        for name in names_in("migrations")
    }


def apply_migrations(database: Database, schema: str, migrations: Mapping[int, str]) -> None:
    newest = max(migrations, default=0)
    version = database.read("schema/version", schema=schema)[0]["version"]
    if version > newest:
        raise DatabaseError(
            f"Neo4j at {database.address.uri} has schema version {version}, and this graphsvc "
            f"knows {newest}: upgrade graphsvc. Nothing was changed"
        )
    if version == newest:
        return
    with suppress(DatabaseError):  # Another command may be making it at this moment.
        database.write("schema/constraint")
    database.write("schema/constraint")
    for number in sorted(number for number in migrations if number > version):
        try:
            _apply_once(database, schema, number, migrations[number])
        except (Neo4jError, DriverError) as error:
            raise database.explain(error) from error


def _apply_once(database: Database, schema: str, number: int, script: str) -> None:
    """An open transaction locks the version's node, so a command that dies frees it."""
    with (
        database.driver.session(database=database.address.database) as session,
        session.begin_transaction() as lock,
    ):
        if lock.run(statement("schema/lock"), schema=schema).single(strict=True)[0] >= number:
            return
        for text in split_statements(script):
            database.run(text, write=True)
        lock.run(statement("schema/advance"), schema=schema, version=number).consume()


def split_statements(script: str) -> list[str]:
    code = re.sub(r"^[ \t]*//.*$", "", script, flags=re.MULTILINE)
    pieces = re.split(r";[ \t]*(?://.*)?\r?$", code, flags=re.MULTILINE)
    return [piece.strip() for piece in pieces if piece.strip()]
