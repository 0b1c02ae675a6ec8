from graphsvc.service.views import Views
from support.live_cluster import JOB, live_cluster


def test_a_rank_map_is_read_once_for_each_diagnosis(database, cluster, tmp_path):
    with live_cluster(database, cluster, tmp_path) as live:
        views = Views(database, cluster, live.service)
        first, statements = views.rank_map(JOB, "power"), database.statements_run
        assert views.rank_map(JOB, "power") == first
        assert database.statements_run == statements
        assert views.rank_map(JOB, "clock").values != first.values
        live.advance(2)
        assert views.rank_map(JOB, "power").values != first.values
