"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from biochord.errors import InputError

if TYPE_CHECKING:
    from biochord.authenticator import Authenticator
    from biochord.datasets import Cohort

Manifest = Annotated[
    Path, Argument(metavar="MANIFEST", help="A table with person, session and path per recording.")
]
Background = Annotated[
    Path | None, Option(metavar="MANIFEST", help="Fit once on these people, and test the others.")
]
Modalities = Annotated[
    str | None,
    Option(
        metavar="A,B", help="Such as eeg,ecg; eog:eeg reads EOG from the EEG. [default: all found]"
    ),
]
Fusion = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="signal, feature, sum, weighted-sum (the default), product, min, max, logistic, "
        "likelihood-ratio, stacking, majority, weighted-vote, and, or, sequential.",
    ),
]
Recipe = Annotated[
    str | None, Option(metavar="NAME", help="A published system; see `biochord recipes`.")
]
Window = Annotated[
    float | None, Option(metavar="SECONDS", help="Cut continuous sensors into such stretches.")
]
Far = Annotated[float, Option(metavar="F", help="How often a stranger may get in: 0.01 is 1%.")]
MinModalities = Annotated[
    int | None, Option(metavar="K", help="How many modalities are enough. [default: all]")
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Write scores.csv, report.json and report.html here.")
]
Jobs = Annotated[
    int | None, Option("--n-jobs", "--jobs", metavar="N", help="Workers; -1 is one per core.")
]
Cache = Annotated[Path | None, Option(metavar="DIR", help="Keep features here for the next run.")]

# The options of `biochord.read`.
ReadModality = Annotated[
    str | None, Option("--modality", metavar="NAME", help="Which sensor, if the file does not say.")
]
Rate = Annotated[float | None, Option(metavar="HZ", help="The rate, if the file does not say.")]
Unit = Annotated[str | None, Option(help="Such as uV, mV or g, if the file does not say.")]
Channels = Annotated[str | None, Option(metavar="A|B", help="Only these channels.")]
Start = Annotated[float | None, Option(metavar="SECONDS", help="Read from here.")]
Stop = Annotated[float | None, Option(metavar="SECONDS", help="Read up to here.")]


def split_names(text: str | None) -> list[str] | None:
    """The names in a list that is separated by bars, or else by commas."""
    if text is None:
        return None
    return [name.strip() for name in text.split("|" if "|" in text else ",") if name.strip()]


def build_authenticator(
    people: "Cohort",
    *,
    modalities: str | None,
    fusion: str | None,
    recipe: str | None = None,
    far: float,
    window: float | None,
    min_modalities: int | None,
) -> "Authenticator":
    """The unfitted authenticator that the options describe."""
    from biochord.authenticator import Authenticator
    from biochord.pipeline.cohort.extraction import sources_in

    if recipe is None:
        auth = Authenticator(split_names(modalities) or sources_in(people), far=far, window=window)
    elif modalities is None:
        from biochord import recipes

        auth = recipes.get(recipe, far=far, window=window)
    else:
        raise InputError("A recipe has its own modalities; leave out --modalities.")
    given = {"fusion": fusion, "min_modalities": min_modalities}
    auth.set_params(**{name: value for name, value in given.items() if value is not None})
    return auth
