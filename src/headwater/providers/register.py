"""The providers: organisations that upload. Their contacts are in the catalogue alone."""

import re
from dataclasses import replace

import msgspec

from headwater.access.errors import NotFoundError
from headwater.model.errors import UsageError, suggest
from headwater.providers.desk import Desk, DetailsError, Mistakes, as_id, as_json, folded
from headwater.providers.records import Contact, Provider, ProviderDetails, values_of
from headwater.store.store import EDITS
from headwater.workspace.organisations import CURIE, list_organisation

MOST_CONTACTS = 50
_EMAIL = re.compile(r"[^@\s]+@[^@\s.]+(\.[^@\s.]+)+")
_PHONE = re.compile(r"\+?[ ().-]*([0-9][ ().-]*){5,20}((x|ext\.?) ?[0-9]+)?", re.IGNORECASE)


def all_providers(desk: Desk) -> list[Provider]:
    return _selected(desk, "")


def providers_of(desk: Desk, organisation: str | None) -> list[Provider]:
    """One at most."""
    return _selected(desk, "WHERE organisation = ?", organisation) if organisation else []


def find_provider(desk: Desk, id_: str) -> Provider:
    if not (found := _selected(desk, "WHERE id = ?", as_id(id_))):
        ids = [provider.id for provider in all_providers(desk)]
        raise NotFoundError(f"There is no provider '{id_[:80]}'. {suggest(id_, ids, ' ')}".strip())
    return found[0]


def add_provider(desk: Desk, details: ProviderDetails) -> Provider:
    with desk.store.locked(EDITS), desk.store.catalogue.writing() as db:
        desk = desk.afresh()
        details = _checked(desk, details, "")
        id_, now = desk.new_id(details.name), desk.now()
        curie = _organisation(desk, details) or f"provider:{id_}"
        values = values_of(replace(details, organisation=curie), ProviderDetails)
        provider = Provider(**values, id=id_, created=now, last_updated=now)
        db.execute(
            "INSERT INTO provider VALUES (?, ?, ?, ?)", [id_, folded(details.name), curie, as_json(provider)]
        )
        list_organisation(desk.folder, curie, details.name)
    return provider


def change_provider(desk: Desk, id_: str, details: ProviderDetails) -> Provider:
    with desk.store.catalogue.writing() as db:
        old = find_provider(desk, id_)
        if details.organisation not in ("", old.organisation):
            raise DetailsError(
                {"organisation": "A provider's organisation cannot change: its data is filed there."}
            )
        details = replace(_checked(desk, details, old.id), organisation=old.organisation)
        new = replace(old, **values_of(details, ProviderDetails), last_updated=desk.now())
        db.execute(
            "UPDATE provider SET folded_name = ?, details = ? WHERE id = ?",
            [folded(new.name), as_json(new), old.id],
        )
    if new.name != old.name:
        with desk.store.locked(EDITS):
            table = desk.folder.organisation_table
            rows = (
                row for row in table if (row["organisation"], row["name"]) == (old.organisation, old.name)
            )
            table.update({row.line: {"name": new.name} for row in rows})
    return new


def _selected(desk: Desk, condition: str, *values: str) -> list[Provider]:
    with desk.store.catalogue.reading() as db:
        rows = db.execute(f"SELECT details FROM provider {condition} ORDER BY folded_name", values)
        return [msgspec.json.decode(text, type=Provider) for (text,) in rows]


def _checked(desk: Desk, details: ProviderDetails, own_id: str) -> ProviderDetails:
    mistakes = Mistakes()
    name = mistakes.text("name", details.name, needed="Give the provider's name.")
    if not mistakes and _selected(desk, "WHERE folded_name = ? AND id <> ?", folded(name), own_id):
        mistakes["name"] = f"There is already a provider named {name}. Use another name."
    description = mistakes.text(
        "description", details.description, needed="Describe the provider.", lines=True
    )
    contacts = [
        _contact(contact, f"contacts.{at}", mistakes)
        for at, contact in enumerate(details.contacts)
        if contact != Contact()
    ]
    if not 0 < len(contacts) <= MOST_CONTACTS:
        mistakes["contacts.0.first_name"] = f"Give at least one contact, and at most {MOST_CONTACTS}."
    organisation = mistakes.text("organisation", details.organisation)
    mistakes.refuse()
    return ProviderDetails(
        name=name, description=description, contacts=tuple(contacts), organisation=organisation
    )


def _contact(given: Contact, place: str, mistakes: Mistakes) -> Contact:
    contact = Contact(
        mistakes.text(f"{place}.first_name", given.first_name, needed="Give the contact's first name."),
        mistakes.text(f"{place}.last_name", given.last_name, needed="Give the contact's last name."),
        mistakes.text(f"{place}.email", given.email),
        mistakes.text(f"{place}.phone", given.phone),
    )
    if not (contact.email or contact.phone):
        mistakes[f"{place}.email"] = "Give the contact's e-mail address or phone number."
    if contact.email and not _EMAIL.fullmatch(contact.email):
        mistakes[f"{place}.email"] = "Write the e-mail address like name@example.org."
    if contact.phone and not _PHONE.fullmatch(contact.phone):
        mistakes[f"{place}.phone"] = "Write the phone number like +44 20 7946 0000."
    return contact


def _organisation(desk: Desk, details: ProviderDetails) -> str:
    """The one that was asked for, or else the one with the provider's name, if any."""
    listed, curie, mistakes = desk.folder.organisations, details.organisation, Mistakes()
    namesakes = [o.curie for o in listed if folded(o.name) == folded(details.name)]
    with mistakes.about("organisation"):
        if curie and not CURIE.fullmatch(curie):
            raise UsageError("Write the organisation as a CURIE, such as council:ABC.")
        curie = next((o.curie for o in listed if o.curie.lower() == curie.lower()), curie)
        curie = curie or (namesakes[-1] if namesakes else "")
        for other in providers_of(desk, curie):
            raise UsageError(f"The organisation {curie} is already the provider {other.id}.")
    mistakes.refuse()
    return curie
