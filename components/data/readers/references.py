"""Finds the image that a file means by a path, which may have been written on another machine."""

import posixpath
from bisect import bisect_left
from collections import defaultdict
from urllib.parse import unquote

from components.data.paths import ancestors, parts_of, tidy, without_image_suffix
from components.data.readers.layout import folder_key, subset_of_image, subset_of_list
from components.data.readers.text import Malformed, shown


class ImageIndex:
    def __init__(self, images: list[str]) -> None:
        self._by_ending: dict[str, list[str]] = defaultdict(list)  # each list is sorted
        self._folders: set[str] = set()
        self._subsets = {subset_of_image(image) for image in images} - {None}
        for image in sorted(images):
            parts = without_image_suffix(tidy(image)).casefold().split("/")
            self._folders.update(parts[:-1])
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(image)

    def find(self, reference: str, written_in: str) -> str | None:
        """The image whose path ends most like `reference`, and of those the nearest to the file that names it."""
        # Label Studio writes addresses: /data/local-files/?d=night/a%20b.jpg
        address = unquote(reference.partition("?d=")[2] or reference.partition("?")[0])
        for path in dict.fromkeys((reference, address)):
            parts = [part for part in parts_of(path) if part != ".."]
            if found := self._narrowed(self._ending_like(parts), parts, written_in):
                if len(found) > 1:
                    raise Malformed(f"{shown(reference)} could be {found[0]} or {found[1]}. Give its folder too")
                return found[0]
        return None

    def _ending_like(self, parts: list[str]) -> list[str]:
        folded = without_image_suffix(tidy("/".join(parts))).casefold().split("/")[-64:]
        for start, part in enumerate(folded):
            if found := self._by_ending.get("/".join(folded[start:])):
                return found
            # `cam2/5.jpg` is missing, not `cam1/5.jpg`, if there is a folder `cam2`.
            if start == len(folded) - 2 and part in self._folders and folder_key(part):
                break
        return []

    def _narrowed(self, found: list[str], parts: list[str], written_in: str) -> list[str]:
        if len(found) > 1:
            for folder in ancestors(written_in):
                if near := found[bisect_left(found, folder) : bisect_left(found, folder + "\U0010ffff")]:
                    found = near
                    break
        # `train.json` does not mean `val/5.jpg`, unless it says so.
        subset = subset_of_list(written_in)
        if subset in self._subsets and subset_of_image("/".join(parts)) is None:
            found = [image for image in found if subset_of_image(image) in (subset, None)]
        if len(found) > 1:
            path, (folder, list_name) = "/".join(parts), posixpath.split(posixpath.splitext(written_in)[0])
            for fits in (
                lambda image: posixpath.basename(image) == parts[-1],
                lambda image: without_image_suffix(posixpath.basename(image)) == parts[-1],
                lambda image: image in (posixpath.join(folder, path), path),
                # CVAT pairs annotations/instances_NAME.json with images/NAME/.
                lambda image: f"/{image}".endswith(f"/{list_name.removeprefix('instances_')}/{path}"),
                lambda image: subset is not None and subset_of_image(image) == subset,
            ):
                found = list(filter(fits, found)) or found
        return found
