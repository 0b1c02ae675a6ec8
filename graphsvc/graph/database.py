"""The connection to Neo4j. Statements are named files; values only ever travel as parameters."""

import time
from typing import Any, TypeAlias

import neo4j
from neo4j.exceptions import AuthError, ClientError, DriverError, Neo4jError

from graphsvc.cypher import statement
from graphsvc.graph.address import Address
from graphsvc.model.errors import DatabaseError, RejectedError

__all__ = ["Address", "Database", "Row"]

Row: TypeAlias = dict[str, Any]

_ENTITY_NOT_FOUND = "Neo.ClientError.Statement.EntityNotFound"


class _Unlogged(list[Any]):
    """The driver spells out every parameter for its log, even when that is off."""

    def __repr__(self) -> str:
        return f"<{len(self)} items>"


class Database:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.statements_run = 0
        try:
            self.driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.user, address.password),
                telemetry_disabled=True,
                notifications_min_severity="OFF",
                connection_timeout=5,
                max_transaction_retry_time=3,
            )
        except (DriverError, ValueError) as error:
            raise DatabaseError(f"{address.uri} is not a Neo4j address: {error}") from error
        # In a Neo4j cluster a read may go to a follower, which must first have seen our writes.
        is_routed = address.uri.lower().startswith("neo4j")
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager() if is_routed else None

    def read(self, name: str, /, **parameters: Any) -> list[Row]:
        return self.run(statement(name), parameters, write=False)

    def write(self, name: str, /, **parameters: Any) -> list[Row]:
        return self.run(statement(name), parameters, write=True)

    def run(self, text: str, parameters: Row | None = None, *, write: bool = False) -> list[Row]:
        """Runs one statement in one transaction, and retries what is transient."""

        def work(transaction: neo4j.ManagedTransaction) -> list[Row]:
            given = parameters or {}
            lists = {name: _Unlogged(each) for name, each in given.items() if type(each) is list}
            result = transaction.run(text, given | lists)
            for each in lists.values():
                each.clear()  # the driver would hold it until the cycle collector next runs
            keys = result.keys()
            return [dict(zip(keys, record, strict=True)) for record in result]

        self.statements_run += 1
        tries_left = 3
        while True:
            try:
                with self.driver.session(
                    database=self.address.database, bookmark_manager=self._bookmarks
                ) as session:
                    return session.execute_write(work) if write else session.execute_read(work)
            except (Neo4jError, DriverError) as error:
                tries_left -= 1
                # The driver does not retry a read that met a node as it was being deleted.
                vanished = isinstance(error, ClientError) and error.code == _ENTITY_NOT_FOUND
                if not (vanished and tries_left):
                    raise self.explain(error) from error
                time.sleep(0.05)

    def explain(self, error: Neo4jError | DriverError) -> DatabaseError:
        uri = self.address.uri
        if isinstance(error, AuthError):
            return DatabaseError(f"Neo4j at {uri} refused the user or password")
        if isinstance(error, Neo4jError):
            kind = DatabaseError if error.is_retryable() else RejectedError
            return kind(f"Neo4j at {uri} failed: {' '.join(str(error.message).split())}")
        return DatabaseError(f"Neo4j at {uri} cannot be reached")

    def close(self) -> None:
        self.driver.close()
