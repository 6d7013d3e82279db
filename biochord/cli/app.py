"""The table of commands."""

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


app.command()(evaluate.demo)
app.command("try")(serve.try_it)
app.command()(recordings.inspect)
app.command()(recordings.scan)
app.command()(evaluate.evaluate)
app.command()(evaluate.stress)
app.command()(evaluate.compare)
app.command()(evaluate.fuse)
app.command()(evaluate.benchmark)
app.command()(store.fit)
app.command()(store.configure)
app.command()(store.refit)
app.command()(store.enroll)
app.command()(store.verify)
app.command()(store.confirm)
app.command("list")(store.list_people)
app.command()(store.drift)
app.command()(store.revert)
app.command()(store.revoke)
app.command()(store.erase)
app.command()(store.export)
app.command()(store.unlock)
app.command()(store.audit)
app.command()(serve.rotate_key)
app.command()(serve.adopt_keys)
app.command()(serve.rotate_signing_key)
app.command()(serve.key_path)
app.command()(serve.move)
app.command()(serve.monitor)
app.command()(serve.serve)
app.command()(serve.api_key)
app.command()(catalogue.modalities)
app.command()(catalogue.recipes)
app.command()(catalogue.clear_cache)
