"""The server on a store in S3."""

import ftplib
import io
import shutil

from tests.clusters import in_bucket
from tests.providers.supplying import GOOD, HEADER, Supplier, eventually


def test_uploads_inserts_and_reading(site, bucket, serve):
    in_bucket(site, bucket)
    site.write("flows/log.yaml", "stages:\n  read: {type: files, path: supplies}\n  logged: {type: table}")
    supplier, served = Supplier(site, date_column="opened"), serve()
    provider, analyst = served.client("provider"), served.client("analyst")
    log, kept = (
        supplier.add_series("Log", flow="log", format="csv"),
        supplier.add_series("Kept", format="csv"),
    )
    for key, content in ((supplier.key, GOOD), (log, "who\nAnn\n"), (kept, "what\nthis\n")):
        sent = provider.put(f"/api/series/{key}/files/a.csv", content=content).raise_for_status().json()
        assert provider.get(f"/api/files/{sent['id']}/original").text == content
    with ftplib.FTP() as client:
        client.connect("127.0.0.1", int(served.addresses["FTP"].rpartition(":")[2]))
        client.login("provider", served.token("provider"))
        client.storbinary("STOR b.csv", io.BytesIO(f"{HEADER}3,Tarn,pond,,,-3,54\n".encode()))
        client.storbinary("STOR manifest.csv", io.BytesIO(f"file,series\nb.csv,{supplier.key}\n".encode()))
    outcomes = ["processed", "kept", "processed", "processed"]
    eventually(lambda: [file.outcome for file in site.api.uploads()], outcomes)

    shutil.rmtree(site.root / "collection/places/resource")
    original = f"/datasets/places/files/{site.api.uploads()[-1].hash}"
    assert provider.get(f"{original}/original").text == GOOD
    assert "Mere" in provider.get(original).text
    assert provider.get("/entity/places:3").json()["name"] == "Tarn"
    assert provider.get("/api/sql?sql=from logged").json()["rows"] == [{"who": "Ann"}]
    for path in ("entities/1/provenance", "datasets/places/tiles/0/0/0.mvt", "datasets/logged/download.csv"):
        assert analyst.get(f"/api/{path}").raise_for_status().content
    assert "Tarn" in analyst.get("/api/datasets/places/download.csv").text
    site.api.set_public("places")
    assert b"Tarn" in served.client().get("/api/datasets/places/download.sqlite3").content

    site.api.add_ontology("air", {"site": "string"})
    site.api.insert("air", [{"site": "Hill"}])
    assert analyst.get("/api/datasets/air/rows").json()["rows"] == [{"site": "Hill"}]
    assert analyst.delete("/api/ontologies/air").status_code == 204
    assert not served.server.store.folder("air", "rows").files()
    assert not [path for path in (site.root / ".headwater/resources").rglob("*") if path.is_file()]
