from graphsvc.service.views import Views
from support.api import Api, app_of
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


def test_equal_queries_share_an_answer_only_while_a_cycle_runs(
    database, cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr("graphsvc.api.graphql.sharing._LONGEST_S", 600)

    def is_read(size=5):
        before = database.statements_run
        assert api.ask("query($size: Int!) { jobs(first: $size) { nodes { id } } }", size=size)
        return database.statements_run > before

    with live_cluster(database, cluster, tmp_path) as live, Api(app_of(live.service)) as api:
        assert [is_read(), is_read()] == [True, True]
        with live.service.tick_cache.at_work():
            assert [is_read(), is_read(), is_read(1)] == [True, False, True]
            api.answer("mutation { __typename }")
            assert [is_read(), is_read()] == [True, False]
            live.advance(1)
            assert is_read()
        assert is_read()
