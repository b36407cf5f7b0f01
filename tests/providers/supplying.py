"""A provider with a series that feeds the dataset `places`."""

import csv
import io
import os
import time

DECLARATION = """\
reference: id
entities: [1, 999999]
fields:
  id: text
  name: {type: text, required: true}
  kind: {type: text, categories: [park, pond]}
  height: {type: decimal, maximum: 60}
  opened: date
  point: {type: point, x: longitude, y: latitude}
"""
HEADER = "id,name,kind,height,opened,longitude,latitude\n"
GOOD = HEADER + "1,Green,park,3,2020-05-01,-1.5,52.5\n2,Mere,pond,4.5,2021-06-02,-1.25,52.75\n"
FAULTY = HEADER + "1,Green,prak,3,2020-05-01,-1.5,52.5\n2,,pond,tall,2021-06-02,-1.25,52.75\n"
CONTACT = {"first_name": "Odile", "last_name": "Quarrington", "email": "odile@contact.example"}


class Supplier:
    def __init__(self, site, code="A", **details):
        site.declare(DECLARATION)
        self.site, self.organisation = site, f"local-authority:{code}"
        self.id = site.api.add_provider(f"{code} Council", "A council.", [CONTACT]).id
        self.key = self.add_series("Places", **{"dataset": "places", "format": "csv"} | details)
        self.folder = site.root / ".headwater" / "drop" / self.id

    def add_series(self, name, **details):
        return self.site.api.add_series(self.id, name, **details).key

    def series(self, key=None):
        return next(series for series in self.site.api.series() if series.key == (key or self.key))

    def upload(self, content, name="places.csv", key=None, **details):
        return self.site.api.upload(self.site.write(f"incoming/{name}", content), key or self.key, **details)

    def drop(self, name, content, age=2):
        """Leaves a file as FTP would have, so many seconds ago."""
        path = self.site.write(self.folder / name, content)
        os.utime(path, (then := time.time() - age, then))

    def receipt(self, folder=""):
        path = self.folder / folder / "receipt.csv"
        text = path.read_text() if path.exists() else ""
        return {row["file"]: row for row in csv.DictReader(io.StringIO(text))}

    def sweep(self):
        self.site.api.process_uploads()
        return {name: row["status"] for name, row in self.receipt().items()}


def eventually(get, wanted):
    deadline = time.monotonic() + 90
    while (found := get()) != wanted and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == wanted
