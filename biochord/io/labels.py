"""What a channel's label says: its modality, its standard name and its unit."""

import re
from collections.abc import Sequence

from biochord.io.limits import MAX_LABEL
from biochord.io.streams import AUXILIARY, Channel
from biochord.registry import MODALITIES
from biochord.units import ARBITRARY, quantity, standard_unit

MEASURES = {"eeg": "voltage", "ecg": "voltage", "eog": "voltage", "gait": "acceleration"}
"""The sensors whose recordings need a unit, and what it measures."""

_SITE = re.compile(
    r"(fp|af[pf]?|ff[ct]|f[ct]?|fcc|ftt|c|c?cp|cpp|t|t?tp|tpp|p|p?po|poo|oi?|i|n)(z|(?:10|[1-9])h?)",
    re.IGNORECASE,
)
_EAR = re.compile(r"[am][12]", re.IGNORECASE)
_CAP_NUMBER = re.compile(r"[A-H]\d{1,3}")
_KINDS = {
    "ecg": r".*(?<![a-z])e[ck]g(?![a-z]).*|(lead[ _]?|ml)?(i{1,3}|av[rlf]|v[1-6])",
    "eog": r".*(?<![a-z])[hvlr]?eog[hvlrud]?(?![a-z]).*|(loc|roc|e[12](?=-[am]))(-\w+)?",
    "eeg": r"eeg(?![a-z]).*",
}
_NO_SIGNAL = re.compile(
    r"(eeg[ ._])?(a1-a2|a2-a1|n?seq(uence)?"
    r"|(sample|package|packet|frame)s?([ _]?(index|num(ber)?|no|id|#))?"
    r"|index|idx|counter|interpolated|battery.*|status|trigger"
    r"|(.*[ _.])?(aux|quality|cq)([ _.\d].*)?"
    r"|subject.*|person|user|session.*|unnamed: \d+)",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"(.*?)\s*[(\[]([^()\[\]]+)[)\]]|(.+?)[ _/]+(?:in )?([munµμ]?v|g|m/s\S+|rad/s|deg/s)", re.I
)
_AXIS = re.compile(
    r"(?P<a>(?:linear|total|user|raw)?(?:a|acc|accel|acceleration|accelerometer))?"
    r"(?P<g>g|gyr|gyro|gyroscope|rotationrate)?(?P<axis>[xyz])(?:axis)?(?P<after>acc(?:el)?)?"
)


def split_unit(label: str) -> tuple[str, str | None]:
    """`ecg [uV]` and `ecg_uV` give ("ecg", "uV")."""
    match = _UNIT.fullmatch(label.strip())
    if not match:
        return label.strip(), None
    name, unit = (part for part in match.groups() if part is not None)
    return name or label, standard_unit(unit.lower() if unit.lower() == "g" else unit)


def standard_name(label: str, modality: str | None) -> str:
    """`EEG FP1-REF` and `Fp1.` give `Fp1`; for gait, `Acceleration x` gives `acc_x`."""
    if modality == "gait":
        return _axis(label) or label
    name = re.sub(r"(?i)^eeg[ ._:-]+(?=[a-z])|-(ref|le|avg?)$", "", label.strip(". "))
    sites = [_site(part) for part in name.split("-")]
    return "-".join(sites) if all(sites) else re.sub(r"(?i)^(\w+) \1$", r"\1", label.strip())


def classify(channels: Sequence[Channel]) -> list[Channel]:
    """Fill in each channel's modality from its label."""
    channels = [channel._replace(name=channel.name[:MAX_LABEL]) for channel in channels]
    numbered_cap = sum(bool(_CAP_NUMBER.fullmatch(c.name)) for c in channels) >= 32
    kinds = [
        c.modality or ("eeg" if numbered_cap and _CAP_NUMBER.fullmatch(c.name) else _modality(c))
        for c in channels
    ]
    calibrated = {k for c, k in zip(channels, kinds, strict=True) if suits(c.unit, k)}
    found = []
    for channel, kind in zip(channels, kinds, strict=True):
        if kind is None and "eeg" in kinds and _EAR.fullmatch(standard_name(channel.name, None)):
            kind = "eeg"
        other_sensor = kind in calibrated and channel.unit and not suits(channel.unit, kind)
        # A headset's own accelerometer, in counts, is no record of a walk.
        head_motion = kind == "gait" and kind not in calibrated and "eeg" in kinds
        turns = kind == "gait" and standard_name(channel.name, kind).startswith("gyro")
        if head_motion or (other_sensor and not turns):
            kind = AUXILIARY
        found.append(channel._replace(modality=kind))
    return found


def stated_unit(unit: str | None) -> str | None:
    """The standard spelling, or None for the ways in which headers say "unknown"."""
    written = (unit or "").strip()
    if written.lower() in ("", "n/a", "na", "none", "unknown", "?", "-"):
        return None
    counts = written.lower() in ("adu", "adc", "counts", "raw", "nu")
    return ARBITRARY if counts else standard_unit(written)


def suits(unit: str | None, modality: str | None) -> bool:
    """Whether this is a physical unit of what the modality's sensor measures."""
    return modality in MEASURES and quantity(unit) == MEASURES[modality]


def _modality(channel: Channel) -> str | None:
    label = channel.name.strip(". ").lower()
    if _NO_SIGNAL.fullmatch(label):
        return AUXILIARY
    for modality, pattern in _KINDS.items():
        if re.fullmatch(pattern, label):
            return modality
    if _SITE.fullmatch(standard_name(label, None).split("-")[0]):
        return "eeg"
    # A bare "x" may be any sensor's axis.
    if _axis(label) and (len(label) > 1 or quantity(channel.unit) == "acceleration"):
        return "gait"
    named = (name for name in MODALITIES.names() if re.match(rf"{re.escape(name)}(?![a-z])", label))
    return next(named, None)


def _site(name: str) -> str:
    if not (_SITE.fullmatch(name) or _EAR.fullmatch(name)):
        return ""
    return name.upper().replace("FP", "Fp").replace("Z", "z").replace("H", "h")


def _axis(label: str) -> str | None:
    match = _AXIS.fullmatch(re.sub(r"[\W_]", "", label.lower()))
    return match and f"{'gyro' if match['g'] else 'acc'}_{match['axis']}"
