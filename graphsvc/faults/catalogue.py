"""All the declared faults."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from graphsvc.faults import (
    crashes,
    fabric,
    facility,
    gpu,
    host,
    numerics,
    program,
    setup,
    setup_host,
    setup_network,
    unknown,
    workload,
)
from graphsvc.faults.spec import Fault
from graphsvc.model.kinds import Blame


class Catalogue(Mapping[str, Fault]):
    """Faults by name. Where a part shows several, the one declared first is the graver."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self._faults = {fault.name: fault for fault in faults}

    def __getitem__(self, name: str) -> Fault:
        return self._faults[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._faults)

    def __len__(self) -> int:
        return len(self._faults)

    def __hash__(self) -> int:
        return hash(tuple(self._faults))

    def gravest(self, names: Iterable[str]) -> Fault:
        wanted = set(names)
        return next(fault for name, fault in self._faults.items() if name in wanted)

    def kinds(self, wanted: Callable[[Fault], bool]) -> list[str]:
        """What reports call the faults that are wanted."""
        return list(dict.fromkeys(fault.kind for fault in self.values() if wanted(fault)))

    def inferred_on(self, kind_of_part: str) -> Fault | None:
        return next((each for each in self.values() if each.inferred_on == kind_of_part), None)


CATALOGUE = Catalogue(
    fault
    for module in (
        gpu,
        fabric,
        host,
        facility,
        numerics,
        crashes,
        setup,
        setup_host,
        setup_network,
        workload,
        program,
        unknown,
    )
    for fault in vars(module).values()
    if isinstance(fault, Fault)
)
BLAME: dict[str, Blame] = {fault.kind: fault.blame for fault in CATALOGUE.values()}
