"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

import biochord as bc


def _writable(folder: Path | None) -> Path | None:
    """Find out that a folder cannot be written before the long work, not after it."""
    if folder is not None:
        bc.evaluation.output.check_writable(folder)
    return folder


Manifest = Annotated[
    Path, Argument(metavar="MANIFEST", help="A table with person, session and path per recording.")
]
Background = Annotated[
    Path | None, Option(metavar="MANIFEST", help="Fit once on these people, and test the others.")
]
Fusion = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="signal, feature, sum, weighted-sum (the default), product, min, max, logistic, "
        "likelihood-ratio, stacking, majority, weighted-vote, and, or, sequential.",
    ),
]
Encoder = Annotated[
    str | None, Option(metavar="cam++", help="For the voice starter: a network of 28 MB.")
]
Window = Annotated[
    float | None, Option(metavar="SECONDS", help="Cut continuous sensors into such stretches.")
]
Far = Annotated[float, Option(metavar="F", help="How often a stranger may get in: 0.01 is 1%.")]
MinModalities = Annotated[
    int | None, Option(metavar="K", help="How many modalities are enough. [default: all]")
]
Out = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        callback=_writable,
        help="Write scores.csv, report.json and report.html here.",
    ),
]
Jobs = Annotated[
    int | None, Option("--n-jobs", "--jobs", metavar="N", help="Workers; -1 is one per core.")
]
Cache = Annotated[Path | None, Option(metavar="DIR", help="Keep features here for the next run.")]
ReadModality = Annotated[
    str | None, Option("--modality", metavar="NAME", help="Which sensor, if the file does not say.")
]
Rate = Annotated[float | None, Option(metavar="HZ", help="The rate, if the file does not say.")]
Unit = Annotated[str | None, Option(help="Such as uV, mV or g, if the file does not say.")]
Channels = Annotated[str | None, Option(metavar="A|B", help="Only these channels.")]


class Reading(NamedTuple):
    """The options of `biochord.read`."""

    modality: ReadModality = None
    rate: Rate = None
    unit: Unit = None
    channels: Channels = None
    start: Annotated[float | None, Option(metavar="SECONDS", help="Read from here.")] = None
    stop: Annotated[float | None, Option(metavar="SECONDS", help="Read up to here.")] = None

    def arguments(self) -> dict[str, Any]:
        return self._asdict() | {"channels": split_names(self.channels)}


class System(NamedTuple):
    """The options that describe an authenticator, apart from its FAR."""

    modalities: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Such as eeg,ecg; eog:eeg reads EOG from the EEG. [default: all found]",
        ),
    ] = None
    fusion: Fusion = None
    recipe: Annotated[
        str | None, Option(metavar="NAME", help="A published system; see `biochord recipes`.")
    ] = None
    window: Window = None
    min_modalities: MinModalities = None

    def build(self, people: "bc.Cohort", far: float) -> "bc.Authenticator":
        """The unfitted authenticator. By default it has the modalities that these people have."""
        from biochord.pipeline.cohort.extraction import sources_in

        if self.recipe is None:
            names = split_names(self.modalities) or sources_in(people)
            auth = bc.Authenticator(names, far=far, window=self.window)
        elif self.modalities is None:
            auth = bc.recipes.get(self.recipe, far=far, window=self.window)
        else:
            raise bc.InputError("A recipe has its own modalities; leave out --modalities.")
        given = {"fusion": self.fusion, "min_modalities": self.min_modalities}
        return auth.set_params(**{name: one for name, one in given.items() if one is not None})

    def starter(self, names: str, far: float, encoder: str | None) -> "bc.Authenticator":
        """The starter for these names, with this fusion."""
        if self.modalities or self.recipe or self.window:
            raise bc.InputError("--starter takes no --modalities, --recipe or --window.")
        wanted, rule = names.lower().replace(",", " ").split(), self.fusion or "weighted-sum"
        least = self.min_modalities
        return bc.starter(wanted, far=far, fusion=rule, min_modalities=least, encoder=encoder)


def split_names(text: str | None) -> list[str] | None:
    """The names in a list that is separated by bars, or else by commas."""
    if text is None:
        return None
    return [name.strip() for name in text.split("|" if "|" in text else ",") if name.strip()]
