"""The datasets that can be named, and where their publishers keep them."""

import logging
from dataclasses import dataclass
from pathlib import Path

from components.data.remote import http
from components.data.remote.transfer import forget_checksum, locked, verify
from components.errors import UserError

_DRIVE = "https://drive.google.com/uc?id="
_EXDARK_REPOSITORY = "https://raw.githubusercontent.com/cs-chan/Exclusively-Dark-Image-Dataset/master"


@dataclass(frozen=True)
class Publication:
    files: dict[str, str]  # file name -> address
    terms: str


PUBLISHED = {
    "exdark": Publication(
        {
            "imageclasslist.txt": f"{_EXDARK_REPOSITORY}/Groundtruth/imageclasslist.txt",
            "ExDark_Annno.zip": f"{_DRIVE}1P3iO3UYn7KoBi5jiUkogJq96N6maZS1i",
            "ExDark.zip": f"{_DRIVE}1BHmPgu8EsHoFDDkMGLVoXIlCth2dW6Yx",
        },
        "ExDark is by Yuen Peng Loh and Chee Seng Chan, for non-commercial research only.",
    ),
    "darkface": Publication(
        {"DarkFace.zip": f"{_DRIVE}10W3TDvEAlZfEt88hMxoEuRULr42bIV7s"},
        "DARK FACE is by the organisers of the UG2+ challenge: https://flyywh.github.io/CVPRW2019LowLight",
    ),
}


def _by_hand(name: str, folder: Path, cause: str) -> UserError:
    missing = {file: url for file, url in PUBLISHED[name].files.items() if not (folder / file).exists()}
    lines = [f"  {url}\n    as {folder / file}" for file, url in missing.items()]
    return UserError(
        "\n".join([f"{cause} Fetch these in a browser and save them as shown:", *lines])
        + "\nThen run the command again. If you have the dataset already, set data.source to its folder."
    )


def fetch(name: str, downloads: Path) -> dict[str, Path]:
    """Files that are there already, downloaded or placed by hand, are not fetched again."""
    folder = downloads / name
    logging.getLogger(__name__).info(PUBLISHED[name].terms)
    with locked(folder):
        for file, url in PUBLISHED[name].files.items():
            if not (path := folder / file).exists():
                forget_checksum(path)
                try:
                    if http.is_drive(url):
                        http.download_from_drive(url, path)
                    else:
                        http.download(url, path, http.probe(url))
                except http.DownloadFailed as error:
                    cause = f"Google Drive refused {file} or is out of reach." if http.is_drive(url) else str(error)
                    raise _by_hand(name, folder, cause) from error
            verify(path)
    return {file: folder / file for file in PUBLISHED[name].files}
