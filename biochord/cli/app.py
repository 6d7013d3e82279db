"""The application. Each public function of the modules beside it is a command."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, isfunction, signature
from typing import Annotated, Any

import typer

from biochord import __version__
from biochord.cli import catalogue, evaluate, recordings, serve, store

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # Plain help loads faster, and a plain traceback shows no variables, which hold biometrics.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"biochord {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Multimodal biometric authentication: EEG, ECG, keystroke, voice, gait, EOG and signature.

    Start with: biochord demo
    """


def _with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a parameter such as `system: System` as an option, which Typer cannot."""
    own = signature(command).parameters
    groups = {
        name: one.annotation for name, one in own.items() if hasattr(one.annotation, "_fields")
    }

    @wraps(command)
    def regrouped(**given: Any) -> None:
        made = {name: kind(*map(given.pop, kind._fields)) for name, kind in groups.items()}
        command(**given, **made)

    flat = [
        one.replace(kind=Parameter.KEYWORD_ONLY)
        for name in own
        for one in (signature(groups[name]).parameters.values() if name in groups else [own[name]])
    ]
    vars(regrouped)["__signature__"] = Signature(flat)
    return regrouped


for module in (evaluate, recordings, store, serve, catalogue):
    for name, command in vars(module).items():
        if isfunction(command) and command.__module__ == module.__name__ and name[0] != "_":
            app.command({"try_it": "try", "list_people": "list"}.get(name))(_with_groups(command))
