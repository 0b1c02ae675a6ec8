"""Every error that we raise on purpose. The message is one line that a user can act on.

GraphsvcError
├── InputError        a file, a push or an argument cannot be used
│   └── LimitError    it is larger than a stated limit
├── BusyError         a push cannot be kept now, and should be sent again later
├── SourceError       a source did not answer, or not with anything of use
├── ConfigError       the configuration is wrong
├── NotFoundError     no such cluster, job, part or incident
└── DatabaseError     Neo4j cannot be started, reached or used
    └── RejectedError it is there, and will not take what a statement gave it
"""


class GraphsvcError(Exception):
    pass


class InputError(GraphsvcError):
    def __init__(self, cause: str, file: str = "", line: int | None = None) -> None:
        self.cause, self.file, self.line = cause, file, line
        place = f"{file}:{line}" if line else file
        super().__init__(f"{place}: {cause}" if file else cause)

    def __reduce__(self) -> tuple[type["InputError"], tuple[str, str, int | None]]:
        return type(self), (self.cause, self.file, self.line)


class LimitError(InputError):
    pass


class BusyError(GraphsvcError):
    pass


class SourceError(GraphsvcError):
    pass


class ConfigError(GraphsvcError):
    pass


class NotFoundError(GraphsvcError):
    pass


class DatabaseError(GraphsvcError):
    pass


class RejectedError(DatabaseError):
    pass
