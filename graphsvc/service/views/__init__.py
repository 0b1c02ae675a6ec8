"""The typed reads and incident mutations that every surface is a thin layer over."""

from graphsvc.service.paging import Page
from graphsvc.service.views.dependents import Dependent, DependentViews
from graphsvc.service.views.incidents import Note, StoredIncident, Victim
from graphsvc.service.views.jobs import Attempt, Job, Rank
from graphsvc.service.views.overview import Change, Overview, OverviewViews
from graphsvc.service.views.parts import Device, Hit, LoggedEvent, Neighbour, Part
from graphsvc.service.views.rank_map import RankMap, RankMapViews
from graphsvc.service.views.reach import BlastRadius, ExposedJob, Route, Suspect
from graphsvc.service.views.readings import Freshness, Range, ReadingViews
from graphsvc.service.views.roots import RootViews
from graphsvc.service.views.signals import Series, SignalViews

__all__ = [
    "Attempt",
    "BlastRadius",
    "Change",
    "Dependent",
    "Device",
    "ExposedJob",
    "Freshness",
    "Hit",
    "Job",
    "LoggedEvent",
    "Neighbour",
    "Note",
    "Overview",
    "Page",
    "Part",
    "Range",
    "Rank",
    "RankMap",
    "Route",
    "Series",
    "StoredIncident",
    "Suspect",
    "Victim",
    "Views",
]


class Views(OverviewViews, DependentViews, ReadingViews, RootViews, SignalViews, RankMapViews):
    """One cluster, live or snapshot. Times are epoch seconds; parts go by their full names."""
