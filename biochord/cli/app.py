"""The application. Each public function of the modules beside it is a command."""

from inspect import isfunction
from typing import Annotated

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


for module in (evaluate, recordings, store, serve, catalogue):
    for name, command in vars(module).items():
        if isfunction(command) and command.__module__ == module.__name__ and name[0] != "_":
            app.command({"try_it": "try", "list_people": "list"}.get(name))(command)
