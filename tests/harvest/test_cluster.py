import headwater
from headwater.linked import lines
from tests.clusters import in_bucket
from tests.conftest import Site
from tests.harvest.streams import Harvesting, place


def test_a_cluster_that_loses_a_worker_harvests_what_one_machine_does(
    graph, tmp_path, bucket, cluster, postgresql, monkeypatch
):
    in_bucket(site := Site(tmp_path / "far"), bucket, postgresql.database())
    far = Harvesting(site)
    far.api = headwater.Workspace(site.root, cluster=cluster.address)
    monkeypatch.setattr(lines, "_CHUNK_LINES", 20)
    documents = [*map(place, range(400)), b"{", place(7, "Again"), place(500, name=[])]
    with cluster.losing_a_worker(after=3):
        assert far.harvest(*documents).invalid == 3
    graph.harvest(*documents)
    assert (far.triples(), far.issues("*")) == (graph.triples(), graph.issues("*"))

    for own in (graph, far):
        assert own.harvest(*documents[100:400], place(600)).removed == 100
    places = "from headwater.place order by all"
    assert (far.triples(), site.rows(places)) == (graph.triples(), graph.site.rows(places))
    assert far.api.export_graph(tmp_path / "all.nq") == len(graph.triples())
