"""Small exports built in code, and a workspace that imports and runs them."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest


class Exports:
    def __init__(self, site):
        self.site = site

    @staticmethod
    def stage(kind, settings=None, *, name=None, takes=None, gives=None, events=()):
        return {
            "instanceName": name or kind,
            "stageName": f"com_streamsets_pipeline_stage_{kind}",
            "configuration": [{"name": key, "value": value} for key, value in (settings or {}).items()],
            "inputLanes": takes,
            "outputLanes": gives,
            "eventLanes": list(events),
            "uiInfo": {"label": name or kind, "xPos": 60, "yPos": 50},
        }

    def raw(self, data, settings=None, **wiring):
        """From CSV text, or from a list of records."""
        is_csv = isinstance(data, str)
        given = {
            "rawData": data if is_csv else "\n".join(map(json.dumps, data)),
            "stopAfterFirstBatch": True,
            "dataFormat": "DELIMITED" if is_csv else "JSON",
            "dataFormatConfig.csvHeader": "WITH_HEADER",
        }
        return self.stage("RawDataDSource", given | (settings or {}), **wiring)

    def sink(self, **wiring):
        settings = {"configs.dirPathTemplate": "out", "configs.dataFormat": "JSON"}
        return self.stage("LocalFileSystemDTarget", settings, **wiring)

    def pipeline(self, *stages, constants=None, **others):
        """A stage whose lanes are not given follows the one before it."""
        for at, stage in enumerate(stages):
            if stage["inputLanes"] is None:
                stage["inputLanes"] = stages[at - 1]["outputLanes"][:1] if at else []
            if stage["outputLanes"] is None:
                stage["outputLanes"] = [] if stage["stageName"].endswith("Target") else [f"lane{at}"]
        pairs = [{"key": key, "value": value} for key, value in (constants or {}).items()]
        return {"stages": stages, "configuration": [{"name": "constants", "value": pairs}], **others}

    def imported(self, *stages, **others):
        export = json.dumps({"pipelineConfig": self.pipeline(*stages, **others)})
        return self.site.api.import_streamsets(self.site.write("moved.json", export), overwrite=True)

    def run(self, *stages, parameters=None, **others):
        """The records that were written."""
        assert self.imported(*stages, **others).untranslated == []
        self.last = self.site.api.run("moved", parameters, once=True)
        return self.written("out/moved.jsonl")

    def through(self, data, kind, settings, **others):
        return self.run(self.raw(data), self.stage(kind, settings), self.sink(), **others)

    def refusal(self, kind, settings):
        [only] = self.imported(self.raw([{}]), self.stage(kind, settings), self.sink()).untranslated
        return only.text

    def written(self, name):
        """Without nulls, which stand for absent fields too."""
        path = self.site.root / name
        records = map(json.loads, path.read_bytes().splitlines() if path.exists() else ())
        return [{key: value for key, value in record.items() if value is not None} for record in records]

    @property
    def text(self):
        return (self.site.root / "flows/moved.yaml").read_text()


@pytest.fixture
def exports(site):
    return Exports(site)


@pytest.fixture
def service():
    """Answers each request with the JSON of `service.answer(request)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(server.answer(self)).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
