"""Onesait Platform's destination."""

from headwater.flows.streamsets.draft import Draft
from headwater.flows.streamsets.export import UntranslatableError

DESTINATION = "com_minsait_onesait_platform_streamsets_destination_OnesaitplatformDTarget"


def destination(draft: Draft) -> None:
    config, link, context = draft.config, draft.config.below("stageDConfig."), draft.context
    if config.flag("timeseriesOntology"):
        raise UntranslatableError("it updates a time series, and here documents are only added")
    ontology, device, host = (context.fixed(link.text(name)) for name in ("ontology", "device", "host"))
    if not (ontology and device):
        raise UntranslatableError("it names no ontology, or no device")
    roots = {"NOROOTNODE": "", "ONTOLOGYNAME": ontology, "CUSTOMNAME": config.text("customRootNode")}
    protocol, port = context.fixed(link.text("protocol", "http")).lower(), context.fixed(link.text("port"))
    url = host and f"{protocol}://{host}{port and ':'}{port}"
    draft.add(
        "ontology",
        ontology=ontology,
        url=context.parameter(
            "broker", url or None, "Onesait's or Headwater's server. Blank is this workspace."
        ),
        device=device,
        token_env=_token_variable(draft, device),
        root_node=context.fixed(config.choice("ontologyProcessInstance", roots)) or None,
        batch_size=max(context.number(config.text("bulk", "500")), 1),
        writers=max(context.number(config.text("thread", "1")), 1),
    )
    if link.flag("proxyDConfig.useProxy"):
        draft.note("Its proxy is not carried over: set HTTPS_PROXY.")
    if link.flag("avoidSSL") and protocol == "https":
        draft.note("The server's certificate is always checked. SSL_CERT_FILE names a private authority.")


def _token_variable(draft: Draft, device: str) -> str:
    """Stages that write as one device share one."""
    holds = f"a token of the device {device}"
    held = (name for name, own in draft.context.wants.environment.items() if own == holds)
    return next(held, None) or draft.context.variable("token", holds)
