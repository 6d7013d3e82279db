"""The commands that measure error rates."""

import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Exit, Option

import biochord as bc
from biochord.cli import options

Folds = Annotated[int, Option(min=2, metavar="K", help="Deal the people into K folds.")]


class Costs(NamedTuple):
    """The options of `AttackCosts`, which weigh the a-DCF."""

    impostor_prior: Annotated[float, Option(metavar="P", help="a-DCF: share of strangers.")] = 0.05
    attack_prior: Annotated[float, Option(metavar="P", help="a-DCF: share of forgeries.")] = 0.05
    miss_cost: Annotated[float, Option(metavar="C", help="a-DCF: of an owner rejected.")] = 1
    false_accept_cost: Annotated[float, Option(metavar="C", help="a-DCF: of a stranger in.")] = 10
    attack_cost: Annotated[float, Option(metavar="C", help="a-DCF: of a forgery in.")] = 20


def demo(
    out: options.Out = None,
    people: Annotated[int, Option(min=18, max=10_000, help="How many to simulate.")] = 36,
    seed: Annotated[int, Option(min=0, help="Another seed gives other people.")] = 0,
    n_jobs: options.Jobs = None,
) -> None:
    """Evaluate six modalities, fused, on simulated people.

    Example: biochord demo --out demo-results
    """
    sensors = bc.datasets.simulation.SENSORS
    print(f"Simulated cohort: {people} people, two sessions each, with {', '.join(sensors)}.\n")
    cohort = bc.datasets.simulated(people, seconds=30, dropouts=0.02, seed=seed)
    auth = bc.Authenticator(sensors, far=0.01, window=10)
    _show(bc.evaluate(auth, cohort, n_jobs=n_jobs), out)


def evaluate(
    manifest: options.Manifest,
    system: options.System,
    costs: Costs,
    starter: Annotated[
        str | None, Option(metavar="NAMES", help="Test this starter as it is, such as ecg.")
    ] = None,
    encoder: options.Encoder = None,
    store: Annotated[
        str | None, Option(metavar="PATH", help="Test this store's model as it is.")
    ] = None,
    background: options.Background = None,
    attacks: Annotated[
        Path | None,
        Option(metavar="MANIFEST", help="Forgeries to try; each row's person is the victim."),
    ] = None,
    folds: Folds = 3,
    by: Annotated[
        str | None,
        Option(metavar="A,B", help='Also give the rates by these columns, or by "lapse".'),
    ] = None,
    far: Annotated[
        float | None,
        Option(metavar="F", help="The FAR to ask for. [default: 0.01, or the store's]"),
    ] = None,
    out: options.Out = None,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Measure FAR, FRR and EER, per modality and fused.

    Rows with a kind of forgery in the column `attack` are measured apart, by IAPAR and SASV-EER.

    Example: biochord evaluate people/manifest.csv --window 10 --out results
    """
    people = bc.Cohort.from_manifest(manifest)
    if attacks is not None:
        people = people.with_attacks(bc.Cohort.from_manifest(attacks))
    if store and (starter or any(system)):
        raise bc.InputError("A store has its own settings, of which only --far can change.")
    if encoder and not starter:
        raise bc.InputError("--encoder is for --starter voice.")
    asked = 0.01 if far is None else far
    if store:
        auth = bc.Store.open(store).authenticator
        auth = auth if far in (None, auth.far) else auth.with_far(asked)
    else:
        auth = system.starter(starter, asked, encoder) if starter else system.build(people, asked)
    report = bc.evaluate(
        auth,
        people,
        protocol=bc.Protocol(folds),
        background=None if background is None else bc.Cohort.from_manifest(background),
        refit=not (store or starter),
        costs=bc.metrics.AttackCosts(*costs),
        n_jobs=n_jobs,
        cache=cache,
    )
    _show(report, out)
    for column in options.split_names(by) or ():
        print(f"\n{report.by(column)}")


def stress(
    manifest: options.Manifest,
    system: options.System,
    background: options.Background = None,
    far: options.Far = 0.01,
    out: options.Out = None,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Measure FAR and FRR under everyday trouble.

    Example: biochord stress people/manifest.csv --window 10 --out results
    """
    people = bc.Cohort.from_manifest(manifest)
    auth = system.build(people, far)
    others = None if background is None else bc.Cohort.from_manifest(background)
    _show(bc.stress(auth, people, background=others, n_jobs=n_jobs, cache=cache), out, "stress.csv")


def compare(
    manifest: options.Manifest,
    system: options.System,
    costs: Costs,
    folds: Folds = 3,
    far: options.Far = 0.01,
    out: options.Out = None,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Rank every fusion strategy on the same trials, or those in --fusion A,B.

    Example: biochord compare people/manifest.csv --window 10 --out results
    """
    people = bc.Cohort.from_manifest(manifest)
    auth = system._replace(fusion=None).build(people, far)
    rules, protocol = options.split_names(system.fusion), bc.Protocol(folds)
    run = partial(bc.compare, n_jobs=n_jobs, cache=cache, costs=bc.metrics.AttackCosts(*costs))
    _show(run(auth, people, rules, protocol=protocol), out)


def fuse(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Score files, joined by trial.")],
    costs: Costs,
    fusion: Annotated[
        str, Option(metavar="NAME", help='A rule; several with commas, or "all", to compare them.')
    ] = "weighted-sum",
    background: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Other people's scores to fit on. Repeat it for several."),
    ] = None,
    forgery_score: Annotated[
        str | None,
        Option(metavar="NAME", help="The system that scores how real a sample is, not whose."),
    ] = None,
    distances: Annotated[
        str | None,
        Option(metavar="A,B", help='The systems whose scores are distances, or "all".'),
    ] = None,
    failure_code: Annotated[
        list[float] | None, Option(metavar="VALUE", help="Means no score. Repeat it for several.")
    ] = None,
    far: options.Far = 0.01,
    min_modalities: options.MinModalities = None,
    out: options.Out = None,
) -> None:
    """Fuse and evaluate other systems' score files.

    A system is named after its file or its column. Attack trials are measured apart.

    Example: biochord fuse face.csv finger.csv --failure-code=-1 --min-modalities 1
    """
    # The result says so itself, once.
    warnings.simplefilter("ignore", bc.metrics.DistanceWarning)
    read = partial(
        bc.datasets.read_scores,
        distances=distances == "all" or options.split_names(distances) or False,
        failure_codes=failure_code or (),
    )
    scores, others = read(*files), read(*background) if background else None
    shared: dict[str, Any] = {"far": far, "min_modalities": min_modalities, "background": others}
    shared["costs"] = bc.metrics.AttackCosts(*costs)
    if fusion != "all" and "," not in fusion:
        shared |= {"fusion": fusion, "forgery_score": forgery_score}
        _show(bc.evaluation.evaluate_scores(scores, **shared), out)
    elif forgery_score is None:
        rules = None if fusion == "all" else options.split_names(fusion)
        _show(bc.evaluation.compare_scores(scores, rules, **shared), out)
    else:
        raise bc.InputError("With --forgery-score, give one rule for the match scores in --fusion.")


def benchmark(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Which to run. [default: all]")
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", envvar="BIOCHORD_DATA", help="A folder per data set.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write DIR/NAME/scores.csv.")] = None,
    peers: Annotated[bool, Option(help="Run the peer methods on the same trials.")] = True,
    check: Annotated[bool, Option("--check", help="Exit 1 on a new or a worse miss.")] = False,
    show: Annotated[bool, Option("--list", help="List the names and stop.")] = False,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Run the named protocols on real data, beside their baselines.

    Example: biochord benchmark eegmat ecg-id --data ~/biochord-data --out results
    """
    if show:
        print("\n".join(bc.benchmarks.names()))
        return
    missed = False
    runs = bc.benchmarks.run(names, data, out=out, peers=peers, n_jobs=n_jobs, cache=cache)
    for name, result in runs:
        print(f"{name}\n{result}\n", flush=True)
        missed |= any(figure.fails for figure in result.figures)
    if check and missed:
        raise Exit(1)


def _show(result: Any, out: Path | None, table: str = "scores.csv") -> None:
    print(result)
    if out is not None:
        print(f"\nWrote {result.save(out)}, with report.json and {table} beside it.")
