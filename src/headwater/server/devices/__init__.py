"""Ontologies, devices and their protocol."""

from headwater.ontologies.registry import Ontologies
from headwater.server.devices import api, device_pages, ontology_pages, protocol
from headwater.server.subject import Figure, Link, Subject
from headwater.server.visit import Visit


def _figures(visit: Visit) -> list[Figure]:
    ontologies = Ontologies(visit.store).all() if visit.caller.is_staff else []
    documents = sum(ontology.documents for ontology in ontologies)
    return [Figure("Documents in ontologies", documents, "/ontologies")] if ontologies else []


subject = Subject(
    api=[protocol.router, api.router],
    pages=[ontology_pages.router, device_pages.router],
    links=[
        Link("Ontologies", "/ontologies", "Devices", "ontology", "Tables that devices and flows write to."),
        Link(
            "Devices", "/devices", "Devices", "device", "What may read and write ontologies, and its tokens."
        ),
    ],
    services=[protocol.serving],
    authenticate=protocol.authenticate,
    figures=_figures,
)
