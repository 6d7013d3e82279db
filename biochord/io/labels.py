"""What a channel is: its modality, standard name and unit, from its label or else its values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.io import limits
from biochord.registry import MODALITIES
from biochord.units import ARBITRARY, quantity, standard_unit

# In place of a modality: a channel that is read only when `channels=` names it.
AUXILIARY = "auxiliary"
# The sensors whose recordings need a unit, and what it measures.
MEASURES = {"eeg": "voltage", "ecg": "voltage", "eog": "voltage", "gait": "acceleration"}

_SITE = re.compile(
    r"(fp|af[pf]?|ff[ct]|f[ct]?|fcc|ftt|c|c?cp|cpp|t|t?tp|tpp|p|p?po|poo|oi?|i|n)(z|(?:10|[1-9])h?)",
    re.IGNORECASE,
)
_EAR = re.compile(r"[am][12]", re.IGNORECASE)
_CAP_NUMBER = re.compile(r"[A-H]\d{1,3}")
# Labels, in lower case, of what is recorded beside EEG or ECG and must not be taken for it.
OTHER_SENSOR = (
    r"temp(?![a-z]).*|.*(emg|s[ap]o2|(?<![a-z])(resp(iration)?|eda|gsr|ppg|bvp|pleth|pulse|airflow"
    r"|snore|thorax|abdomen|chin|temperature|photic)(?![a-z])).*"
)
_KINDS = {
    "ecg": r".*(?<![a-z])e[ck]g(?![a-z]).*|(lead[ _]?|ml)?(i{1,3}|av[rlf]|v[1-6])",
    "eog": r".*(?<![a-z])[hvlr]?eog[hvlrud]?(?![a-z]).*|(loc|roc|e[12](?=-[am]))(-\w+)?",
    # Some exporters put "EEG" before every label, so another sensor's name counts for more.
    AUXILIARY: OTHER_SENSOR,
    "eeg": r".*(?<![a-z])eeg(?![a-z]).*",
}
TIME_NAME = (
    r"(.*[ _.])?(time(stamps?)?|date(time)?|zeit|temps|tiempo|tempo|tijd)([ _.(\[/].*|m?s)?"
    r"|(t|ts|elapsed|seconds?|secs?|ms|millis(econds)?|micros|seconds_elapsed)"
    r"([ _/]?[(\[]?.?s[)\]]?)?"
)
# Clocks, counters, states of the device, and what it has worked out from the signal.
_NO_SIGNAL = re.compile(
    rf"{TIME_NAME}"
    r"|(eeg[ ._])?(a1-a2|a2-a1|n?seq(uence)?|lo ?[-+]|lo[ _]?(plus|minus)"
    r"|(sample|package|packet|frame|row|seq|sequence)s?([ _]?(index|num(ber)?|no|id|count|#))?"
    r"|index|idx|id|count|cnt|ticks?|clock|epoch|flags?|sync|subject.*|person|user|session.*"
    r"|labels?|annotations?|unnamed: \d+)"
    r"|.*(timestamp|counter|interpolat|marker|trigger|status|battery|quality|impedance|validation"
    r"|accuracy|rssi|leads?[ _-]?off|poor[ _]?signal|signal[ _]?(level|strength)|headbandon"
    r"|delta|theta|alpha|beta|gamma|band[ _-]?power|attention|meditation|blink[ _]?strength"
    r"|heart[ _]?rate|sampl(e|ing)[ _]?rate).*"
    r"|.*(?<![a-z])(aux|cq|hsi|sqi|pow|hr|rr|ibi|bpm|events?|stim)(?![a-z]).*",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"(.*?)\s*[(\[]([^()\[\]]+)[)\]]|(.+?)[ _/]+(?:in )?([munµμ]?v|g|m/s\S+|rad/s|deg/s)", re.I
)
_AXIS = re.compile(
    r"(?:(?:linear|total|user|raw)?(?:a|acc|accel|acceleration|accelerometer)(?:includinggravity)?"
    r"|gf|gforce)?(?P<g>g|gyr|gyro|gyroscope|rotationrate)?(?P<axis>[xyz])(?:axis)?"
    r"(?:(?:lin|linear)?acc(?:el)?|(?P<g_after>gyro?))?"
)
_ANGULAR_UNIT = re.compile(r"(?i)deg|rad|°|º|dps|rpm|^[uµμmn]t$|tesla|gauss")
_NO_ACCELERATION = re.compile(
    r"(?i)gyr|rotat|angul|angle|omega|magn|orient|euler|quat|deg|dps|^(gy|w|ω|m)[ _]?[xyz]$"
    r"|(?<![a-z])(ang|rot|mag|rad|roll|pitch|yaw)(vel|rate)?[xyz]?(?![a-z])"
)
_G_FORCE = re.compile(r"(?i)g[ _-]?f")
# A column is judged by its first rows: at most and at least this many.
_JUDGED_ROWS, _LEAST_SAMPLES = 5000, 100
# A counter or a clock rises in more than this share of its steps.
_RISING_SHARE = 0.9
# A status that a device repeats between its updates changes in less than this share of the rows.
_HELD_CHANGES = 0.15
_NUMBERED = re.compile(r"(?i)(ch(an(nel)?)?|exg)?[ _]?\d+")


class Channel(NamedTuple):
    """A channel's name as written, with its modality and unit where the file states them."""

    name: str
    modality: str | None = None
    unit: str | None = None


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
    channels = [channel._replace(name=channel.name[: limits.MAX_LABEL]) for channel in channels]
    channels = [
        c._replace(unit=c.unit or "g") if _G_FORCE.match(c.name) and _axis(c.name) else c
        for c in channels
    ]
    numbered_cap = sum(bool(_CAP_NUMBER.fullmatch(c.name)) for c in channels) >= 32
    kinds = [
        c.modality or ("eeg" if numbered_cap and _CAP_NUMBER.fullmatch(c.name) else _modality(c))
        for c in channels
    ]
    calibrated = {k for c, k in zip(channels, kinds, strict=True) if suits(c.unit, k)}
    axes = [c.name for c, k in zip(channels, kinds, strict=True) if k == "gait"]
    fullest = max((_gravity_rank(name) for name in axes if _axis(name) == "acc_x"), default=0)
    found = []
    for channel, kind in zip(channels, kinds, strict=True):
        if kind is None and "eeg" in kinds and _EAR.fullmatch(standard_name(channel.name, None)):
            kind = "eeg"
        other_sensor = kind in calibrated and channel.unit and not suits(channel.unit, kind)
        # A headset's own accelerometer, in counts, is no record of a walk.
        head_motion = kind == "gait" and kind not in calibrated and "eeg" in kinds
        turns = kind == "gait" and standard_name(channel.name, kind).startswith("gyro")
        # Among a phone's sensors, a lone "I" is the intensity of light.
        is_light = axes and channel in (Channel("I"), Channel("i")) and kinds.count("ecg") == 1
        lesser = kind == "gait" and _gravity_rank(channel.name) < fullest
        if is_light or head_motion or ((other_sensor or lesser) and not turns):
            kind = AUXILIARY
        found.append(channel._replace(modality=kind))
    return found


def stated_unit(unit: str | None) -> str | None:
    """The standard spelling, or None for the ways in which headers say "unknown"."""
    written = (unit or "").strip()
    if written.lower() in ("", "n/a", "na", "none", "unknown", "?", "-"):
        return None
    counts = written.lower() in ("adu", "adc", "counts", "raw", "nu", "no_units")
    return ARBITRARY if counts else standard_unit(written)


def suits(unit: str | None, modality: str | None) -> bool:
    """Whether this is a physical unit of what the modality's sensor measures."""
    return modality in MEASURES and quantity(unit) == MEASURES[modality]


def is_amplified(channels: Sequence[Channel], modality: str | None) -> bool:
    """Whether these are voltages, which an amplifier samples on a steady clock."""
    kinds = {modality} if modality else {channel.modality for channel in channels}
    return any(MEASURES.get(kind or "") == "voltage" for kind in kinds)


def is_no_acceleration(name: str, unit: str | None, holder: str) -> bool:
    """Whether a label or unit shows a gyroscope, a compass or an angle.

    Without a unit, the name of the file, sheet or variable that holds the channel may show it.
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)  # "MagFieldX" becomes "Mag Field X".
    if _ANGULAR_UNIT.search(unit or "") or _NO_ACCELERATION.search(words):
        return True
    silent = not suits(unit, "gait") and not re.search("(?i)^a|acc", name)
    return bool(silent and re.search("(?i)gyr|magnetom", holder) and "acc" not in holder.lower())


def is_no_signal(label: str) -> bool:
    """Whether this names a clock, a counter, a status or a summary such as a band's power."""
    return _NO_SIGNAL.fullmatch(label) is not None and label.lower() not in MODALITIES.names()


def _gravity_rank(label: str) -> int:
    """How sure an axis is to include gravity: 2 if it says so, 0 if it says not, else 1."""
    if _G_FORCE.match(label) or re.search("(?i)total|including", label):
        return 2
    return 0 if re.search("(?i)lin|user", label) else 1


def _modality(channel: Channel) -> str | None:
    label = channel.name.strip(". ").lower()
    if is_no_signal(label):
        return AUXILIARY
    words = {name: rf"(?<![a-z]){re.escape(name)}(?![a-z])" for name in MODALITIES.names()}
    named = next((n for n in words if n != "eeg" and re.search(words[n], label)), None)
    if kind := next((k for k, pattern in _KINDS.items() if re.fullmatch(pattern, label)), None):
        # A plug-in may be for one of the other sensors.
        return named if named and kind == AUXILIARY else kind
    if _SITE.fullmatch(standard_name(label, None).split("-")[0]):
        return "eeg"
    # A bare "x" may be any sensor's axis.
    return "gait" if _axis(label) and (len(label) > 1 or suits(channel.unit, "gait")) else named


def _site(name: str) -> str:
    if not (_SITE.fullmatch(name) or _EAR.fullmatch(name)):
        return ""
    return name.upper().replace("FP", "Fp").replace("Z", "z").replace("H", "h")


def _axis(label: str) -> str | None:
    match = _AXIS.fullmatch(re.sub(r"[\W_]", "", label.lower()))
    return match and f"{'gyro' if match['g'] or match['g_after'] else 'acc'}_{match['axis']}"


def is_counter(values: Array) -> bool:
    """Whether a column rises in whole, equal steps, perhaps starting again now and then."""
    steps = np.diff(values[:_JUDGED_ROWS])
    step = np.median(steps) if len(steps) >= 9 else 0
    return bool(step >= 1 and not step % 1 and np.mean(steps == step) > _RISING_SHARE)


def mark_bookkeeping(data: Array, channels: Sequence[Channel], *, named: bool) -> list[Channel]:
    """The channels of `data`, with those that hold no waveform marked as auxiliary.

    Unnamed columns among which there is bookkeeping may be several sensors' too, as BrainFlow's
    are. Then all are marked, so that `channels=` has to choose.
    """
    kinds = {
        row: _shape(np.asarray(data[row, :_JUDGED_ROWS], dtype=float))
        for row, channel in enumerate(channels)
        if channel.modality is None and data.shape[1] >= _LEAST_SAMPLES
    }
    waves = [row for row, kind in kinds.items() if kind == "wave"]
    flat = [row for row, kind in kinds.items() if kind == "flat"]
    others = {row for row, kind in kinds.items() if kind in ("rising", "held")}
    # A flat channel among live ones, or one with a channel's number, is an electrode that is off.
    if len(flat) >= len(waves) or (not named and others - {0}):
        others |= {row for row in flat if not (named and _NUMBERED.fullmatch(channels[row].name))}
    if not waves:
        others = set()
    elif not named and len(waves) > 1 and others - {0}:
        others = set(kinds)
    return [c._replace(modality=AUXILIARY) if n in others else c for n, c in enumerate(channels)]


def _shape(values: Array) -> str:
    steps = np.diff(values[np.isfinite(values)])
    changes = np.flatnonzero(steps)
    if not len(changes):
        return "flat"
    # A wave that is at its rail most of the time still changes in runs while it is off it.
    in_runs = np.sum(np.diff(changes) == 1) > len(changes) / 2
    if len(changes) < _HELD_CHANGES * len(steps) and not in_runs:
        return "held"
    return "rising" if np.mean(steps[changes] > 0) > _RISING_SHARE else "wave"
