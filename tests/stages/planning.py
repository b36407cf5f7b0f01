"""Small datasets with England's habits, for the tests of the rule tables."""

A, B, C = (f"local-authority:{code}" for code in "ABC")
ENDPOINT = "e" * 64


def declare(site, more=""):
    site.declare(f"profile: england\nfields: {{reference: text, name: text, notes: text, {more}}}")


def specify(site, dataset="places", prefix="", **fields):
    """A dataset from specification tables. A field is a datatype, or its cells of field.csv."""
    site.write("headwater.toml", 'profile = "england"\n')
    fields = {"reference": "string", "name": "string", "entry_date": "datetime"} | fields
    rows = [
        {"field": name.replace("_", "-")} | (cells if isinstance(cells, dict) else {"datatype": cells})
        for name, cells in fields.items()
    ]
    site.table("specification/dataset.csv", [{"dataset": dataset, "collection": "places", "prefix": prefix}])
    site.table("specification/field.csv", rows)
    site.table("specification/dataset-field.csv", [{"dataset": dataset, "field": r["field"]} for r in rows])


def ended(datatype):
    return {"datatype": datatype, "end_date": "2020-01-01"}


def values(checked, *fields):
    return checked.entries.select(fields).rows() if fields[1:] else checked.entries[fields[0]].to_list()


def issues(checked, issue_type):
    """The entry number, field and value of each issue of this type."""
    return checked.issues.filter(issue_type=issue_type).select("entry_number", "field", "value").rows()


def lookups(site, **entities):
    """Gives each reference an entity, whoever publishes it."""
    site.rules("lookup", *({"prefix": "places", "reference": r, "entity": n} for r, n in entities.items()))


def built(site, sql):
    site.api.build()
    return site.rows(sql)
