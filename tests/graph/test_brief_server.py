"""The options of a server that a small diagnosis starts, and its archive of classes."""

import os
from pathlib import Path

import pytest

from graphsvc.cli.diagnose import _are_small
from graphsvc.graph.local.brief import brief_options, keep_archive

JAVA = b'openjdk version "17.0.15"\nOpenJDK 64-Bit Server VM (mixed mode, sharing)'
DUMP, USE = "-XX:ArchiveClassesAtExit", "-XX:SharedArchiveFile"


@pytest.fixture
def library(tmp_path):
    (tmp_path / "jars").mkdir()
    (tmp_path / "jars" / "neo4j.jar").touch()
    return tmp_path / "jars"


def run(library, java=JAVA, status=0, has_started=True):
    """Does with the options what Java does, and gives them by name."""
    command = brief_options(java, library)
    options = dict(each.partition("=")[::2] for each in command)
    if DUMP in options:
        Path(options[DUMP]).write_text("classes")
    keep_archive(command, status, has_started=has_started)
    return options


def archives(library):
    return [str(each) for each in library.parent.glob("classes-*")]


def test_an_archive_is_used_until_java_or_a_jar_changes(library):
    assert DUMP in run(library)
    assert [run(library)[USE]] == archives(library)
    os.utime(library / "neo4j.jar", (1, 1))
    assert DUMP in run(library)
    assert DUMP in run(library, JAVA.replace(b"15", b"16"))
    assert len(archives(library)) == 1


def test_an_archive_that_is_cut_short_is_made_again(library):
    run(library)
    os.truncate(*archives(library), 3)
    assert DUMP in run(library)
    assert Path(run(library)[USE]).read_text() == "classes"


@pytest.mark.parametrize("ending", [{"status": -9}, {"status": 1}, {"has_started": False}])
def test_a_server_that_was_cut_short_leaves_no_archive(library, ending):
    assert DUMP in run(library, **ending)
    assert archives(library) == []


def test_a_java_without_an_archive_of_its_own_is_asked_for_none(library):
    assert not {DUMP, USE} & run(library, JAVA.replace(b", sharing", b"")).keys()


def test_a_folder_is_as_large_as_all_within_it(library):
    assert _are_small([library.parent, Path("-")])
    os.truncate(library / "neo4j.jar", 9 << 20)
    assert not _are_small([library.parent])
