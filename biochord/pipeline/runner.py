"""How long work is run: in parallel, with progress, and through the cache."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from biochord.errors import InputError
from biochord.pipeline.cache import FeatureCache

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Runner:
    """Maps functions over items, with the same results for any number of workers.

    Attributes:
        n_jobs: Workers, as in joblib: -1 is one for each core.
        cache: Where to keep results between runs, if anywhere.
        progress: Whether to show a bar; by default only in a terminal.
    """

    n_jobs: int | None = None
    cache: FeatureCache | None = None
    progress: bool | None = None

    @classmethod
    def of(
        cls, n_jobs: int | None, cache: str | PathLike[str] | None, progress: bool | None
    ) -> "Runner":
        """A runner from the options as users give them."""
        if n_jobs == 0:
            raise InputError("n_jobs must be a number of workers, or -1 for one per core; got 0.")
        return cls(n_jobs, None if cache is None else FeatureCache(cache), progress)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        description: str,
        *,
        key: Callable[[Item], object] = lambda item: None,
        threads: bool = False,
    ) -> list[Result]:
        """`function` of each item, in order.

        Args:
            function: The work.
            items: What to do it on.
            description: For the progress bar.
            key: All that an item's result depends on, for the cache; None skips the cache.
            threads: Prefer threads, where copying the input would cost more than it gains.
        """
        store = self.cache
        places = [store.place(key(item)) if store else None for item in items]
        results = [store.get(place) if store else None for place in places]
        missing = [i for i, result in enumerate(results) if result is None]
        if missing:
            prefer = "threads" if threads else None
            parallel = joblib.Parallel(self.n_jobs, prefer=prefer, return_as="generator")
            jobs = (joblib.delayed(_on_one_thread)(function, items[i]) for i in missing)
            with _thread_pools().limit(limits=1):
                # One worker is this very process, whatever backend joblib was given.
                made = (function(items[i]) for i in missing) if self.n_jobs == 1 else parallel(jobs)
                shown = self._shown(made, len(missing), description)
                for result, i in zip(shown, missing, strict=True):
                    results[i] = result
                    if store:
                        store.put(places[i], result)
        return results  # type: ignore[return-value]

    def _shown(self, results: Iterable[Any], total: int, description: str) -> Iterable[Any]:
        if total < 2 or not (sys.stderr.isatty() if self.progress is None else self.progress):
            return results
        from rich.console import Console
        from rich.progress import track

        return track(results, description, total, console=Console(stderr=True), transient=True)


def _on_one_thread(function: Callable[[Item], Result], item: Item) -> Result:
    """Threaded BLAS would compete with the workers, and its rounding depends on their number."""
    with _thread_pools().limit(limits=1):
        return function(item)
