"""`container`: what an image or a command prints, such as one JSON-LD document a line."""

import shlex

from headwater.collect import container
from headwater.flows.intake import Intake
from headwater.flows.origins.asking import Answer, Asking
from headwater.flows.stage import SettingError
from headwater.model.errors import UsageError
from headwater.model.masking import masked
from headwater.workspace.folder import WorkspaceFolder


class Container(Asking, frozen=True):
    # Such as registry.example.org/harvester:1.
    image: str | None = None
    # In place of an image: a program, and then each of its arguments.
    command: tuple[str, ...] = ()
    # That of what it prints.
    format: str | None = "jsonl"

    def check(self) -> None:
        Asking.check(self)
        if bool(self.image) == bool(self.command):
            raise SettingError(
                "image", "there must be one thing to run", "Give an image, or a command as a list."
            )
        try:
            container.check_image(self.image or "unused")
        except UsageError as error:
            raise SettingError("image", str(error).rstrip("."), "Mend it.") from None

    def permit(self, folder: WorkspaceFolder) -> None:
        if folder.policy.restricted:
            raise SettingError(
                "type", "only an admin may run a command or a container", "Ask one to start the flow."
            )

    def ask(self, intake: Intake) -> Answer:
        output, (folder, store, *_) = intake.scratch / "output", intake.surroundings
        log = (
            intake.scratch if intake.sampling else store.logs / intake.flow
        ) / f"{intake.origin.replace('/', '.')}.log"
        ran = container.run(output, log, image=self.image or "", command=self.command, cwd=folder.root)
        return Answer(
            [(output, f"{self.image}@{ran.digest}" if self.image else masked(shlex.join(self.command[:1])))]
        )
