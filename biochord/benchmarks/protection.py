"""Cancellable templates and keys, when the impostor has the token or the second secret."""

from functools import lru_cache, partial
from pathlib import Path
from typing import cast

from biochord import keys
from biochord.authenticator import Authenticator
from biochord.benchmarks.base import FAR, Figure, Result, eer
from biochord.benchmarks.manifests import MANIFESTS
from biochord.errors import UnusableError
from biochord.evaluation.protocol import Study, raw_scores
from biochord.keys.measuring import Prepared, Protected, linkage, links
from biochord.matching.biohash import SALT_BYTES, BioHash
from biochord.matching.tokens import repeatable_tokens
from biochord.modalities.eeg import EEG
from biochord.pipeline.cohort.splits import Tested
from biochord.pipeline.front_end import Windows, usable_values, why_unusable
from biochord.pipeline.runner import Runner

_WINDOW = 10
_SENSORS = {"eegmmidb": ["eeg"], "eegmat": ["eeg", "ecg"]}
_BOUNDS = 0.85, 0.001  # Of the default scheme: the least share of owners, and most of impostors.
_MOST_EXTRA_EER, _MOST_EXTRA_D_SYS = 0.007, 0.1


def run_biohash(data: Path) -> Result:
    """`eegmmidb` with `EEG(matcher=BioHash())`, beside the unprotected default."""
    people = MANIFESTS["eegmmidb"].people(data)
    auth = Authenticator(EEG(matcher=BioHash()), far=FAR, window=_WINDOW)
    study = Study(auth.plan()[0], auth, people, None, Runner())
    scores = study.report().scores

    linked = []
    with repeatable_tokens():
        for split in study.splits:
            model, _ = study.fitted(split, ["eeg"])
            protect = partial(_hashed, cast("BioHash", model.matchers_["eeg"]))
            linked.append(links(Tested.of(study.front_end, study.extracted, split), protect))

    plain = eer(raw_scores({"plain": EEG()}, people, window=_WINDOW), "plain")
    most, peer = plain + _MOST_EXTRA_EER, ("unprotected", plain)
    protected = Figure.eer("EER, stolen token", scores, "fused", most=most, peer=peer)
    return Result([protected, *_figures(keys.Measurement(scores, linkage(linked)))], scores)


def _run_scheme(
    kind: type[keys.KeyScheme], data: Path, folder: str = "eegmmidb", **settings: int
) -> Result:
    measured = _prepared(data, folder).measure(kind(_SENSORS[folder], window=_WINDOW, **settings))
    default = kind is keys.FuzzyCommitment and folder == "eegmmidb"
    return Result(_figures(measured, *_BOUNDS if default else ()), measured.scores)


run_commitment = partial(_run_scheme, keys.FuzzyCommitment)
run_extractor = partial(_run_scheme, keys.FuzzyExtractor)
run_vault = partial(_run_scheme, keys.FuzzyVault)
run_binary = partial(_run_scheme, keys.Quantisation, levels=2)
run_levels = partial(_run_scheme, keys.Quantisation, levels=4)
run_combining = partial(_run_scheme, keys.KeyCombining)
run_fused = partial(_run_scheme, keys.FuzzyCommitment, folder="eegmat")


@lru_cache(maxsize=1)
def _prepared(data: Path, folder: str) -> Prepared:
    """Shared by the schemes of one run, since it takes most of their time."""
    people = MANIFESTS[folder].people(data)
    return Prepared.of(keys.FuzzyCommitment(_SENSORS[folder], window=_WINDOW), people, Runner())


def _figures(
    measured: keys.Measurement, least_owner: float | None = None, most_impostor: float | None = None
) -> list[Figure]:
    stored, opened = measured.linkage
    owner, impostor = (measured.interval(genuine=genuine) for genuine in (True, False))
    most_d_sys = stored.baseline + _MOST_EXTRA_D_SYS
    return [
        Figure("owner succeeds", measured.owner, owner, least=least_owner),
        Figure("impostor succeeds", measured.impostor, impostor, most=most_impostor),
        Figure("strength", measured.strength, unit=" bits"),
        Figure("D_sys", stored.d_sys, most=most_d_sys, unit=""),
        Figure("D_sys, shuffled baseline", stored.baseline, unit=""),
        Figure("D_sys, opened with all secrets", opened.d_sys, unit=""),
    ]


def _hashed(matcher: BioHash, windows: Windows) -> Protected:
    if reason := why_unusable(windows, "eeg"):
        raise UnusableError(reason)
    template = matcher.enroll(usable_values(windows, "eeg"))
    return Protected(template[SALT_BYTES:].tobytes(), matcher.rebuild(template))
