"""An ontology in Onesait's manner, and a device for it."""

SCHEMA = {
    "$schema": "http://json-schema.org/draft-04/schema#",
    "type": "object",
    "required": ["station"],
    "properties": {"station": {"type": "string", "$ref": "#/datos"}},
    "datos": {
        "type": "object",
        "required": ["city", "id"],
        "properties": {
            "city": {"type": "string"},
            "id": {"type": "integer"},
            "bike_stands": {"type": "integer", "minimum": 0},
            "available_bikes": {"type": "integer"},
        },
    },
}


def station(number, **more):
    return {"station": {"city": "Seville", "id": number, **more}}


def stations(site):
    """Makes the ontology `stations` and the device `dock`, and returns its token."""
    site.api.add_ontology("stations", schema=SCHEMA)
    return site.api.add_device("dock", read=["stations"], write=["stations"]).token
