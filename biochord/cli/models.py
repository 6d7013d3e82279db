"""The commands that set a store's model and policy: `fit`, `configure` and `refit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import biochord as bc
from biochord.cli import options
from biochord.cli.store import BEHIND, FORMAT_1, StorePath
from biochord.errors import InputError

NewFar = Annotated[float | None, Option("--far", metavar="F", help="Another FAR: 0.01 is 1%.")]


def fit(
    far: options.Far,
    store: StorePath,
    manifest: Annotated[
        Path | None, Argument(metavar="[MANIFEST]", help="The table of background people.")
    ] = None,
    starter: Annotated[
        str | None,
        Option(metavar="NAMES", help="Instead of a manifest: any of ecg, keystroke and voice."),
    ] = None,
    modalities: options.Modalities = None,
    fusion: options.Fusion = None,
    recipe: options.Recipe = None,
    window: options.Window = None,
    min_modalities: options.MinModalities = None,
    overwrite: Annotated[
        bool, Option("--overwrite", "--force", help="Replace a store, and everyone in it.")
    ] = False,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Fit on background people or take a starter, and make a store and its key.

    Example: biochord fit people/manifest.csv --far 0.01 --window 10 --store people.db
    """
    from biochord.service.storage.database import Database

    Database(store).check_vacant(overwrite)
    if manifest and not starter:
        people = bc.Cohort.from_manifest(manifest)
        auth = options.build_authenticator(
            people,
            modalities=modalities,
            fusion=fusion,
            recipe=recipe,
            far=far,
            window=window,
            min_modalities=min_modalities,
        ).fit(people, n_jobs=n_jobs, cache=cache)
        origin = f"{len(people.people)} background people"
    elif starter and not (manifest or modalities or recipe or window):
        names, rule = starter.lower().replace(",", " ").split(), fusion or "weighted-sum"
        auth = bc.starter(names, far=far, fusion=rule, min_modalities=min_modalities)
        origin = "a starter"
    else:
        raise InputError(
            "Give a MANIFEST of background people, or else --starter, which takes no manifest, "
            "--modalities, --recipe or --window."
        )
    made = bc.Store.create(store, auth, overwrite=overwrite)
    print(
        f"Made {made.path} for {', '.join(auth.sources)} at a FAR of {far:g}, from {origin}. "
        "Nobody is enrolled yet.\n"
        f"Its key is {made.database.keys}. Back it up apart from the store."
    )
    _show_forgery_checks(auth)


def _show_forgery_checks(auth: "bc.Authenticator") -> None:
    for label, state in auth.forgery_checks.items():
        print(f"Forgery detection for {label} is {state}.")


def _limit(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


def configure(
    store: StorePath,
    far: NewFar = None,
    adapt: Annotated[
        bool | None, Option("--adapt/--no-adapt", help="Whether templates learn from accepts.")
    ] = None,
    free_failures: Annotated[int | None, _limit("N", "Failures in a row before a wait.")] = None,
    wait: Annotated[float | None, _limit("SECONDS", "From a failure to the next try.")] = None,
    lock_at: Annotated[str | None, _limit("N", "Failures that lock; auto follows the FAR.")] = None,
    unusable_per_minute: Annotated[int | None, _limit("N", "Unusable samples per id.")] = None,
    replay_days: Annotated[float | None, _limit("DAYS", "How long a replay is known.")] = None,
    audit_days: Annotated[float | None, _limit("DAYS", "How long the log keeps entries.")] = None,
    longest: Annotated[float | None, _limit("SECONDS", "Of one sensor in one call.")] = None,
    client_ids: Annotated[int | None, _limit("N", "Failed ids that slow a client.")] = None,
    client_seconds: Annotated[float | None, _limit("SECONDS", "How long those count.")] = None,
) -> None:
    """Change the FAR or the policy, and keep everyone. Without options, show them.

    Example: biochord configure --far 0.001 --lock-at 20 --store people.db
    """
    given = {name: v for name, v in locals().items() if v is not None and name != "store"}
    if lock_at is not None:
        if lock_at != "auto" and not lock_at.isdecimal():
            raise InputError(f"--lock-at must be a whole number or auto, got {lock_at!r}.")
        given["lock_at"] = None if lock_at == "auto" else int(lock_at)
    opened = bc.Store.open(store)
    if given:
        opened.configure(**given)
    for name, value in {"far": opened.authenticator.far, **vars(opened.policy)}.items():
        print(f"{name.replace('_', '-'):<20} {value if isinstance(value, bool) else f'{value:g}'}")
    if adapt and not opened.authenticator.model_.conditions_:
        print(f"\n{FORMAT_1}")


def refit(
    manifest: options.Manifest,
    store: StorePath,
    far: NewFar = None,
    modalities: Annotated[
        str | None, Option(metavar="A,B", help="All that the new model reads, such as eeg,ecg.")
    ] = None,
    fusion: options.Fusion = None,
    window: options.Window = None,
    min_modalities: options.MinModalities = None,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Fit a new model on this background, and keep everyone. Settings not given stay.

    Example: biochord refit more/manifest.csv --modalities ecg,keystroke --store people.db
    """
    from biochord.modalities.plugins import by_label

    opened = bc.Store.open(store)
    given: dict[str, Any] = {
        "far": far,
        "fusion": fusion,
        "window": window,
        "min_modalities": min_modalities,
    }
    if names := options.split_names(modalities):
        # A modality that the store has keeps its options, and so its people's features serve.
        had = by_label(opened.authenticator.modalities)
        given["modalities"] = {
            label: one
            for name in names
            for label, one in ({name: had[name]} if name in had else by_label([name])).items()
        }
    people = bc.Cohort.from_manifest(manifest)
    settings = {name: value for name, value in given.items() if value is not None}
    opened.refit(people, n_jobs=n_jobs, cache=cache, **settings)
    auth, table = opened.authenticator, opened.status()
    behind = table["model"] != opened.generation
    print(
        f"Refitted {opened.path} for {', '.join(auth.sources)} at a FAR of {auth.far:g}, from "
        f"{len(people.people)} background people. {(~behind).sum()} of {len(table)} enrolled "
        "people are on the new model."
    )
    if behind.any():
        print(f"{BEHIND} `biochord list` shows who.")
    _show_forgery_checks(auth)
