"""A pipeline's stages and fragments, joined by their lanes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headwater.flows.load import FRAGMENT, INPUT, UNTRANSLATED
from headwater.flows.streamsets.context import PARAMETER, Context, slug, unused, use_of
from headwater.flows.streamsets.draft import Draft, Shape, Step
from headwater.flows.streamsets.export import Pipeline, Stage, UntranslatableError
from headwater.flows.streamsets.translation import DEDUPLICATOR, TRANSLATORS, TRASH, on_error, translate
from headwater.model.errors import UsageError
from headwater.model.masking import masked

_PLACEHOLDERS = ("FragmentSource", "FragmentProcessor", "FragmentTarget")
_INSTANCE = "streamsets"
_FINISHER = "PipelineFinisherDExecutor"
# How far a stage is drawn from the one that it was split from.
_STEP_PIXELS = 110


class Remark(Struct, frozen=True):
    # In the flow, and in the export. All are blank for the pipeline as a whole.
    stage: str
    label: str
    instance: str
    text: str


@dataclass
class Body:
    """A flow or a fragment."""

    stages: dict[str, Step] = field(default_factory=dict)
    layout: dict[str, list[int]] = field(default_factory=dict)
    comments: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    parameters: list[str] = field(default_factory=list)


class Wiring:
    def __init__(self, context: Context, pipeline: Pipeline) -> None:
        self.context = context
        self.fragments: dict[str, Body] = {}
        self.untranslated: list[Remark] = []
        self.notes: list[Remark] = []
        self._copies = {(copy.fragment_id, copy.fragment_instance_id): copy for copy in pipeline.copies}
        stages = [stage for part in (pipeline, *pipeline.copies) for stage in part.stages]
        real = [stage for stage in stages if stage.kind not in _PLACEHOLDERS]
        self._events = {lane for stage in real for lane in stage.event_lanes or ()}
        self._takers: dict[str, list[Stage]] = {}
        for stage in real:
            for lane in stage.input_lanes:
                self._takers.setdefault(lane, []).append(stage)
        self._shapes: dict[str, Shape] = {}

    def body(self, stages: list[Stage], prefix: str = "", leaving: list[str] | None = None) -> Body:
        """With `leaving`, the lanes that lead out of it, it is a fragment."""
        body, refs = Body(), dict[str, str]()
        for stage in _in_order(self._needed(stages)):
            name = unused(slug(stage.label, "stage"), [INPUT, *body.stages])
            inputs = [refs[lane] for lane in stage.input_lanes if lane in refs]
            # In a fragment's own export, the first stage has no lane yet.
            if leaving is not None and len(inputs) < max(len(stage.input_lanes), not _is_origin(stage)):
                inputs.append(INPUT)
            draft = self._draft(stage, name, prefix, body, inputs, leaving)
            names = _place(body, draft, inputs)
            for lane in stage.output_lanes:
                refs[lane] = ".".join(filter(None, [names[-1], draft.lanes.get(lane)]))
                self._shapes.setdefault(lane, draft.shape)
            refs |= {lane: f"{names[-1]}.events" for lane in stage.event_lanes or () if lane not in refs}
        for number, lane in enumerate((lane for lane in leaving or () if lane in refs), 1):
            body.outputs[f"out-{number}"] = refs[lane]
        return body

    def refuse(self, body: Body, stage: Stage, reason: str) -> None:
        """For a stage that is joined to no other."""
        draft = Draft(stage, unused(slug(stage.label, "stage"), body.stages), self.context, Shape(), None)
        self._give_up(draft, "", reason)
        _place(body, draft, [])

    def _needed(self, stages: list[Stage]) -> Iterator[Stage]:
        """Without the lanes, and then the stages, whose work another stage does here."""
        trashed = {lane for lane, takers in self._takers.items() if all(own.kind == TRASH for own in takers)}
        spent = {lane for s in stages if s.kind == DEDUPLICATOR for lane in s.output_lanes[1:]} & trashed
        for stage in stages:
            idle = (
                spent | self._events if stage.kind == TRASH else self._events if _ends_run(stage) else set()
            )
            inputs = [lane for lane in stage.input_lanes if lane not in idle]
            if inputs or not stage.input_lanes:
                outputs = [lane for lane in stage.output_lanes if lane not in spent]
                yield replace(stage, input_lanes=inputs, output_lanes=outputs)

    def _draft(
        self, stage: Stage, name: str, prefix: str, body: Body, inputs: list[str], leaving: list[str] | None
    ) -> Draft:
        shape = Shape.merged([self._shapes.get(lane, Shape()) for lane in stage.input_lanes])
        draft = Draft(stage, name, self.context, shape, self._above(stage, body, inputs))
        draft.finishes = any(
            _ends_run(s) for lane in stage.event_lanes or () for s in self._takers.get(lane, ())
        )
        before = self.context.wants.copy()
        try:
            if stage.kind in _PLACEHOLDERS:
                self._use(draft, f"{prefix}{name}/")
                return draft
            if self._events.intersection(stage.input_lanes):
                raise UntranslatableError("it takes another stage's events, and flows have none")
            if stage.kind in TRANSLATORS and bool(inputs) == _is_origin(stage):
                raise UntranslatableError(
                    "no stage feeds it" if not inputs else "it is an origin, and is fed"
                )
            translate(draft)
            if any(lane not in self._takers and lane not in (leaving or ()) for lane in stage.output_lanes):
                raise UntranslatableError("one of its lanes leads nowhere")
        except UntranslatableError as error:
            self.context.wants = before
            self._give_up(draft, prefix, str(error))
        if draft.finishes:
            draft.note("It asks once, in place of the Pipeline Finisher.")
        self.notes += [Remark(prefix + name, stage.label, stage.instance_name, text) for text in draft.notes]
        return draft

    def _above(self, stage: Stage, body: Body, inputs: list[str]) -> Step | None:
        if len(inputs) != 1 or [len(self._takers.get(lane, ())) for lane in stage.input_lanes] != [1]:
            return None
        step = body.stages.get(inputs[0])
        return step if step and "on-error" not in step and on_error(stage) == "TO_ERROR" else None

    def _give_up(self, draft: Draft, prefix: str, reason: str) -> None:
        stage = draft.stage
        draft.steps, draft.notes, draft.shape, draft.finishes = [], [], Shape(), False
        draft.add(UNTRANSLATED, reason=reason, **{_INSTANCE: stage.instance_name})
        draft.lanes = {
            lane: f"lane-{n}" for n, lane in enumerate(stage.output_lanes, 1) if stage.output_lanes[1:]
        }
        self.untranslated.append(Remark(prefix + draft.name, stage.label, stage.instance_name, reason))

    def _use(self, draft: Draft, prefix: str) -> None:
        config, stage = draft.config.below("conf."), draft.stage
        # Taken out, so that a fragment cannot hold itself.
        if not (
            copy := self._copies.pop((config.text("fragmentId"), config.text("fragmentInstanceId")), None)
        ):
            raise UntranslatableError("the export does not hold this fragment")
        made = {lane for own in copy.stages for lane in (*own.output_lanes, *(own.event_lanes or ()))}
        if len({frozenset(own.input_lanes) - made for own in copy.stages} - {frozenset()}) > 1:
            raise UntranslatableError(
                "its stages take different lanes from outside, and a fragment has one input"
            )
        body = self.body(copy.stages, prefix, stage.output_lanes)
        given = body.parameters = list(dict.fromkeys(PARAMETER.findall(_spelt(body))))
        name = next((name for name, twin in self.fragments.items() if _form(twin) == _form(body)), None)
        name = name or unused(slug(copy.title or stage.label, "fragment"), self.fragments)
        own = self.fragments.setdefault(name, body).parameters
        draft.add(FRAGMENT, use=name, **{"with": dict(zip(own, map(use_of, given), strict=True))})
        if stage.output_lanes[1:]:
            draft.lanes = dict(zip(stage.output_lanes, body.outputs, strict=False))


def _is_origin(stage: Stage) -> bool:
    return stage.kind.endswith("Source")


def _ends_run(stage: Stage) -> bool:
    conditions = stage.own.get("stageRecordPreconditions")
    return stage.kind == _FINISHER and (not conditions or "no-more-data" in str(conditions))


def _spelt(body: Body) -> str:
    stages = {name: step | {_INSTANCE: None} for name, step in body.stages.items()}
    return json.dumps([stages, body.outputs], ensure_ascii=False)


def _form(body: Body) -> str:
    """The same for two copies that differ only in their parameters."""
    return PARAMETER.sub(lambda use: use_of(str(body.parameters.index(use[1]))), _spelt(body))


def _in_order(stages: Iterator[Stage]) -> list[Stage]:
    """Each after those that feed it, and a branch to its end before the next, so that few need a `from`."""
    listed = list(stages)
    makers = {lane: at for at, s in enumerate(listed) for lane in (*s.output_lanes, *(s.event_lanes or ()))}
    sorter = TopologicalSorter(
        {at: [makers[lane] for lane in s.input_lanes if lane in makers] for at, s in enumerate(listed)}
    )
    try:
        sorter.prepare()
    except CycleError:
        raise UsageError("The export's lanes go round in a circle, so it is not a pipeline.") from None
    ordered: list[Stage] = []
    ready: list[int] = []
    while sorter.is_active():
        ready += sorted(sorter.get_ready(), reverse=True)
        ordered.append(listed[ready[-1]])
        sorter.done(ready.pop())
    return ordered


def _place(body: Body, draft: Draft, inputs: list[str]) -> list[str]:
    """The stage's own name goes to its last step that is more than a check."""
    steps, names = draft.steps, []
    real = [at for at, step in enumerate(steps) if step["type"] not in ("validate", "parse-json")]
    main = 0 if not inputs else max(real, default=0)
    drawn = draft.stage.ui_info
    for at, step in enumerate(steps):
        suffix = "check" if step["type"] == "validate" else step["type"]
        name = draft.name if at == main else unused(f"{draft.name}-{suffix}", body.stages)
        follows = at or inputs in ([], [next(reversed(body.stages), INPUT)])
        lead: dict[str, Any] = {"type": step["type"]}
        if not follows:
            lead["from"] = inputs if inputs[1:] else inputs[0]
        if at == main and drawn and drawn.description:
            lead["description"] = masked(drawn.description)
        body.stages[name] = lead | step
        if drawn and drawn.x_pos is not None and drawn.y_pos is not None:
            body.layout[name] = [
                round(drawn.x_pos),
                round(drawn.y_pos) + _STEP_PIXELS * (at + (at < main)) * (at != main),
            ]
        names.append(name)
    body.comments[names[0]] = draft.notes
    return names
