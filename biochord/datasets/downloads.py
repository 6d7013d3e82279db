"""Where a public data set is on this machine, and fetching it if it is not here yet."""

import os
import re
import tarfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from biochord.errors import InputError, ReadError

Folder = str | os.PathLike[str] | None


def locate(name: str, folder: Folder, fetch: Callable[[Path], object] | None = None) -> Path:
    """The given folder, else `$BIOCHORD_DATA/name`, else a download in the user's cache."""
    shared = os.environ.get("BIOCHORD_DATA")
    if folder is None and shared and Path(shared, name).expanduser().is_dir():
        folder = Path(shared, name)
    if folder is not None:
        found = Path(folder).expanduser().absolute()
        if not found.is_dir():
            raise InputError(f"There is no folder {found}.")
        return found
    if fetch is None:
        raise InputError(
            f"{name} has no stable address to download it from. Get it from its publisher, "
            "and pass its folder."
        )
    import pooch

    cache = os.environ.get("BIOCHORD_DOWNLOADS") or pooch.os_cache("biochord")
    target = Path(cache, name).expanduser().absolute()
    fetch(target)
    return target


def fetch_file(url: str, checksum: str, folder: Path) -> Path:
    """Download one file, unless the folder has it with this checksum."""
    target = folder / url.rsplit("/", 1)[1]
    _retrieve(url, checksum, target, progress=True)
    return target


def fetch_physionet(url: str, wanted: str, folder: Path) -> None:
    """Download the files whose paths match `wanted`, each checked against PhysioNet's list."""
    listing = folder / "SHA256SUMS.txt"
    _retrieve(f"{url}/{listing.name}", None, listing)
    # Matching the whole path also keeps a hostile list from naming a file outside the folder.
    files = re.findall(rf"(?m)^([0-9a-f]{{64}}) +\*?({wanted})$", listing.read_text("latin-1"))
    if not files:
        listing.unlink()
        raise ReadError(f"{url}/{listing.name} does not list the recordings. Try again later.")
    complete = all((folder / file).exists() for _, file in files)
    for checksum, file in tqdm(files, f"Downloading {folder.name}", disable=complete):
        _retrieve(f"{url}/{file}", checksum, folder / file)


def fetch_archive(url: str, checksum: str, wanted: str, folder: Path) -> None:
    """Download a tar file and unpack the plain files whose paths match `wanted`, and no others."""
    if folder.exists():
        return
    archive = fetch_file(url, checksum, folder.parent)
    try:
        with TemporaryDirectory(dir=folder.parent) as scratch, tarfile.open(archive) as tar:
            unpacked = Path(scratch, folder.name)
            unpacked.mkdir()
            for member in tar:
                if member.isfile() and re.fullmatch(wanted, member.name):
                    tar.extract(member, unpacked, set_attrs=False, filter="data")
            unpacked.rename(folder)
    except (OSError, tarfile.TarError) as error:
        raise ReadError(f"Cannot unpack {archive}: {error}") from error
    archive.unlink()


def _retrieve(url: str, checksum: str | None, target: Path, progress: bool = False) -> None:
    import pooch

    # pooch logs a line for each of hundreds of files, which would bury the progress bar.
    level = (logger := pooch.get_logger()).level
    logger.setLevel("WARNING")
    try:
        pooch.retrieve(url, checksum, target.name, target.parent, progressbar=progress)
    except ValueError as error:
        raise ReadError(
            f"{url} does not match its published checksum, so it was not kept. Try again."
        ) from error
    except OSError as error:
        raise ReadError(
            f"Cannot download {url} to {target.parent} ({error}). Try again, which keeps the "
            "files fetched so far, or get the data set yourself and pass its folder."
        ) from error
    finally:
        logger.setLevel(level)
