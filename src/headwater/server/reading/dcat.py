"""A DCAT 3 catalogue of what the caller may see, with each source's licence and attribution."""

from urllib.parse import quote

import msgspec
import pyoxigraph
from fastapi import APIRouter, Response

from headwater.server.reading import about
from headwater.server.reading.readable import Readable
from headwater.server.reading.records import JSON, JSONLD, Record, preferred, respond
from headwater.server.reading.shelf import Reader, Reading
from headwater.server.subject import allow, giving

_PREFIXES = {
    "dcat": "http://www.w3.org/ns/dcat#",
    "dct": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "prov": "http://www.w3.org/ns/prov#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
_FORMS = {"jsonld": JSONLD, "json": JSON, "ttl": "text/turtle", "rdf": "application/rdf+xml"}
_IANA = "https://www.iana.org/assignments/media-types/"

router = APIRouter(tags=["Reading"], default_response_class=Response)


@router.get("/catalog", summary="The DCAT catalogue, as Accept asks", responses=giving(*_FORMS.values()))
@router.get("/catalog.jsonld", summary="The DCAT catalogue as JSON-LD", responses=giving(JSONLD))
@router.get("/catalog.ttl", summary="The DCAT catalogue as Turtle", responses=giving(_FORMS["ttl"]))
@router.get("/catalog.rdf", summary="The DCAT catalogue as RDF/XML", responses=giving(_FORMS["rdf"]))
@allow("public")
def catalog(reader: Reading) -> Response:
    request = reader.visit.request
    media = _FORMS[request.scope["path"].partition(".")[2] or preferred(request, _FORMS)]
    document = _catalogue(reader)
    if media in (JSON, JSONLD):
        return respond(document, media)
    triples = pyoxigraph.parse(msgspec.json.encode(document), pyoxigraph.RdfFormat.JSON_LD)
    text = pyoxigraph.serialize(
        triples, None, pyoxigraph.RdfFormat.from_media_type(media), prefixes=_PREFIXES
    )
    return Response(text, headers={"Vary": "Accept"}, media_type=media)


def _catalogue(reader: Reader) -> Record:
    url, title = reader.visit.url, reader.visit.server.settings.title
    services = {"/api/sql": "SQL", "/ogc": "OGC API Features"} | (
        {"/sparql": "SPARQL"} if reader.sees_graph else {}
    )
    return {
        "@context": _PREFIXES,
        "@id": f"{url}/catalog",
        "@type": "dcat:Catalog",
        "dct:title": title,
        "dct:description": f"The datasets and tables of {title}.",
        "dct:publisher": {"@id": f"{url}/#publisher", "@type": "foaf:Agent", "foaf:name": title},
        "foaf:homepage": {"@id": f"{url}/datasets"},
        "dcat:dataset": [_dataset(reader, readable) for readable in reader.all() if readable.whole],
        "dcat:service": [
            {"@type": "dcat:DataService", "dct:title": name, "dcat:endpointURL": {"@id": url + path}}
            for path, name in services.items()
        ],
    }


def _dataset(reader: Reader, readable: Readable) -> Record:
    url, summary, sources = reader.visit.url, about.summary(reader, readable), about.sources(readable)
    page, terms = f"{url}/datasets/{quote(readable.name)}", _terms(sources)
    distributions = [
        {
            "@type": "dcat:Distribution",
            "dct:title": about.DOWNLOADS[extension][0],
            "dcat:mediaType": {"@id": _IANA + about.DOWNLOADS[extension][1]},
            "dcat:accessURL": {"@id": page},
            "dcat:downloadURL": {"@id": url + path},
            **terms,
        }
        for extension, path in about.downloads(readable).items()
    ]
    return {
        "@id": page,
        "@type": "dcat:Dataset",
        "dct:identifier": readable.name,
        "dct:title": summary.title,
        "dct:description": summary.description or summary.title,
        "dct:modified": {"@value": summary.published_at, "@type": "xsd:dateTime"},
        "dct:publisher": {"@id": f"{url}/#publisher"},
        "dcat:landingPage": {"@id": page},
        **terms,
        "dct:source": [_source(source) for source in sources],
        "dcat:distribution": distributions,
    }


def _source(source: about.Source) -> Record:
    publisher = {
        "@type": "foaf:Organization",
        "dct:identifier": source.organisation,
        "foaf:name": source.name,
    }
    page = {"foaf:page": {"@id": source.documentation_url}} if source.documentation_url else {}
    return {"@type": "prov:Entity", "dct:publisher": publisher, **page, **_terms([source])}


def _terms(sources: list[about.Source]) -> Record:
    """The whole has a licence only if every source has the same. Otherwise each source states its own."""
    attributions = dict.fromkeys(filter(None, (source.attribution for source in sources)))
    terms: Record = {}
    if attributions:
        terms["dct:rights"] = {"@type": "dct:RightsStatement", "rdfs:label": "\n".join(attributions)}
    if len({source.licence for source in sources}) == 1 and (first := sources[0]).licence:
        named = {"@id": first.licence_url} if first.licence_url else {}
        terms["dct:license"] = named | {"@type": "dct:LicenseDocument", "rdfs:label": first.licence}
    return terms
