from graphsvc.ingest.storable import Screen
from graphsvc.model.records import HostRecord, Records

SOUND, BROKEN = HostRecord("n1"), HostRecord("n\ud800")


def test_a_new_record_among_those_seen_before_is_still_refused():
    screen = Screen()
    for hosts in ([SOUND, SOUND], [SOUND, SOUND]):
        assert screen.sift(Records(hosts=hosts)) == (Records(hosts=hosts), [])
    for _ in range(2):
        kept, (refused,) = screen.sift(Records(hosts=[SOUND, BROKEN]))
        assert (kept.hosts, refused.records.hosts) == ([SOUND], [BROKEN])
