"""The pages for providers and their contacts, and for the FTP drop."""

from collections import Counter
from dataclasses import fields
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from headwater.access.accounts import Accounts
from headwater.access.errors import NotFoundError
from headwater.providers import register
from headwater.providers.desk import DetailsError
from headwater.providers.records import Contact, Provider, ProviderDetails
from headwater.server.subject import allow
from headwater.server.uploads.ftp import Drop
from headwater.server.uploads.rights import Asking, PageNumber, Rights, paged

router = APIRouter()


async def _posted(request: Request) -> dict[str, str]:
    async with request.form(max_files=0) as form:
        return {name: value for name, value in form.items() if isinstance(value, str)}


Posted = Annotated[dict[str, str], Depends(_posted)]


@router.get("/providers")
@allow("analyst")
def list_providers(asking: Asking, q: str = "", page: PageNumber = 1) -> Response:
    found = [p for p in asking.providers.values() if q.lower() in f"{p.name} {p.id}".lower()]
    series = asking.all_series()
    return asking.visit.page(
        "uploads/providers.html",
        **paged("providers", found, page),
        any_at_all=bool(asking.providers),
        counts=Counter(one.provider for one in series),
        overdue=Counter(one.provider for one in series if one.overdue),
        last_uploads={
            one.provider: one.last_upload for one in sorted(series, key=lambda one: one.last_upload)
        },
    )


@router.get("/providers/new")
@allow("admin")
def new_provider(asking: Asking) -> Response:
    return _form(asking, None)


@router.post("/providers/new")
@allow("admin")
def add_provider(asking: Asking, form: Posted) -> Response:
    try:
        added = register.add_provider(asking.desk, ProviderDetails(**_details(form)))
    except DetailsError as error:
        return _form(asking, None, 400, values=form, errors=error.mistakes)
    return asking.visit.redirect(f"/providers/{added.id}", f"{added.name} is added, with the id {added.id}.")


@router.get("/providers/{provider}")
@allow("analyst", "provider")
def show_provider(asking: Asking, provider: str) -> Response:
    found, users = asking.provider(provider), Accounts(asking.desk.store.catalogue).all()
    return asking.visit.page(
        "uploads/provider.html",
        provider=found,
        series=asking.all_series(found.id),
        users=[user for user in users if user.organisation == found.organisation],
    )


@router.get("/contacts")
@allow("provider")
def own_provider(asking: Asking) -> Response:
    if asking.own == "":
        return asking.visit.page("uploads/unregistered.html")
    return show_provider(asking, asking.own) if asking.own else asking.visit.redirect("/providers")


@router.get("/providers/{provider}/edit")
@allow("provider")
def edit_provider(asking: Asking, provider: str) -> Response:
    return _form(asking, asking.provider(provider))


@router.post("/providers/{provider}/edit")
@allow("provider")
def change_provider(asking: Asking, provider: str, form: Posted) -> Response:
    try:
        changed = asking.change_provider(provider, _details(form))
    except DetailsError as error:
        return _form(asking, asking.provider(provider), 400, values=form, errors=error.mistakes)
    return asking.visit.redirect(
        "/contacts" if asking.own else f"/providers/{changed.id}", "The changes are saved."
    )


@router.get("/ftp")
@allow("provider")
def ftp_guide(asking: Asking, provider: str = "") -> Response:
    from headwater.providers.manifest import COLUMNS

    if asking.own == "":
        return asking.visit.page("uploads/unregistered.html")
    chosen = (
        asking.provider(id_) if (id_ := provider or asking.own or next(iter(asking.providers), "")) else None
    )
    return asking.visit.page(
        "uploads/ftp.html",
        drop=asking.visit.server.service(Drop),
        provider=chosen,
        providers=asking.providers,
        series=asking.all_series(chosen.id) if chosen else [],
        columns=COLUMNS,
    )


@router.get("/ftp/certificate.pem")
@allow("provider")
def ftp_certificate(asking: Asking) -> Response:
    if not (pem := asking.visit.server.service(Drop).pem):
        raise NotFoundError("The FTP drop has no certificate of its own.")
    return Response(pem, media_type="application/x-pem-file")


def _details(form: dict[str, str]) -> dict[str, Any]:
    names = [one.name for one in fields(Contact)]
    contacts = tuple(
        Contact(*(form.get(f"contacts.{at}.{name}", "").strip() for name in names))
        for at in range(register.MOST_CONTACTS + 1)
    )
    return {name: form[name] for name in ("name", "description", "organisation") if name in form} | {
        "contacts": contacts
    }


def _form(asking: Rights, provider: Provider | None, status: int = 200, **values: Any) -> Response:
    taken = {other.organisation for other in asking.providers.values()}
    listed = [] if provider else asking.desk.folder.organisations
    organisations = sorted(
        ((o.curie, o.name or o.curie) for o in listed if o.curie not in taken), key=lambda o: o[1]
    )
    contacts = [*(provider.contacts if provider else [Contact()]), Contact()]
    return asking.visit.page(
        "uploads/provider_form.html",
        status,
        provider=provider,
        contacts=contacts,
        organisations=organisations,
        **values,
    )
