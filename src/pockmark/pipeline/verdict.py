"""Decides from its organs' conditions whether a photo is measured, and which organs are."""

import math
from dataclasses import dataclass, field

from pockmark.pipeline import boxes
from pockmark.pipeline.quality import REASONS, Condition
from pockmark.schema.manifest import Manifest
from pockmark.schema.options import Options
from pockmark.schema.result import NO_REMARKS, Remarks, Trouble


@dataclass(frozen=True)
class Verdict:
    retake: str | None = None
    left_out: list[int] = field(default_factory=list)
    remarks: Remarks = NO_REMARKS


def judge(organs: list[Condition], scale: float, manifest: Manifest, options: Options) -> Verdict:
    """A count needs every organ. A share needs most of them, by their size."""
    troubles = {}
    for index, organ in enumerate(organs):
        if fault := organ.fault(manifest.limits):
            is_coarse = fault == "coarse"
            reason = too_coarse(organ.measures[fault], manifest) if is_coarse else REASONS[fault]
            xyxy = (organ.place(fault).astype(float) / scale).round(1).tolist()
            troubles[index] = Trouble(xyxy=xyxy, reason=reason)
    if not troubles:
        return Verdict()
    trouble = list(troubles.values())
    sizes = [float(boxes.area(organ.xyxy)) for organ in organs]
    reason = troubles[max(troubles, key=sizes.__getitem__)].reason
    if len(troubles) < len(organs):
        reason = f"{len(troubles)} of the {len(organs)} cannot be measured; {reason}"
    if options.anyway:
        return Verdict(remarks=Remarks(trouble=trouble, overruled=reason))
    if manifest.gives_a_share and sum(sizes[index] for index in troubles) <= 0.55 * sum(sizes):
        return Verdict(left_out=list(troubles), remarks=Remarks(left_out=trouble))
    return Verdict(retake=reason, remarks=Remarks(trouble=trouble))


def too_coarse(enlargement: float, manifest: Manifest) -> str:
    times = math.ceil(10 * enlargement / manifest.working_scale.max_enlargement) / 10
    return f"{REASONS['coarse']}, for {times:g} times as many pixels across it"
