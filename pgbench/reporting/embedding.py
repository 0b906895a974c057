"""Images and downloads as data URIs, kept small enough for one page to hold all experiments."""

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from PIL import Image

DOWNLOAD_BUDGET = 750_000
"""The total size in bytes of the downloads that a page embeds."""
FILE_FORMATS = {
    ".png": ("PNG", "image/png"),
    ".pdf": ("PDF", "application/pdf"),
    ".csv": ("CSV", "text/csv"),
    ".md": ("Markdown", "text/markdown"),
    ".tex": ("LaTeX", "application/x-tex"),
}
"""The link label and the media type of each suffix."""


class EmbeddedImage(NamedTuple):
    data_uri: str
    width: int
    height: int


@dataclass(eq=False)  # Hashable by identity, so that a file with two links counts once.
class Download:
    label: str
    name: str
    url: str
    """The path relative to the page, until `embed_downloads` replaces it with a data URI."""
    media_type: str
    content: bytes

    @property
    def is_embedded(self) -> bool:
        return self.url.startswith("data:")


def embed_image(path: Path) -> EmbeddedImage:
    """Return the figure at `path` with a palette of 256 colors, at about half its size."""
    with Image.open(path) as image:
        # The faster octree method would merge light confidence bands with the background.
        palette_image = image.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT)
    palette_image.save(content := io.BytesIO(), "png")
    return EmbeddedImage(_encode_data_uri("image/png", content.getvalue()), *palette_image.size)


def read_downloads(root: Path, stem: Path, suffixes: Iterable[str]) -> list[Download]:
    """Return a link to each file `stem` plus one of `suffixes`, for the page in `root`."""
    downloads = []
    for suffix in suffixes:
        (label, media_type), path = FILE_FORMATS[suffix], stem.with_suffix(suffix)
        relative_path = path.relative_to(root)
        name, url = "-".join(relative_path.parts[1:]), quote(relative_path.as_posix())
        downloads.append(Download(label, name, url, media_type, path.read_bytes()))
    return downloads


def embed_downloads(downloads: Iterable[Download]) -> None:
    """Embed as many of `downloads` as fit into `DOWNLOAD_BUDGET`, starting with the smallest."""
    total_size = 0
    for download in sorted(dict.fromkeys(downloads), key=lambda download: len(download.content)):
        if (total_size := total_size + len(download.content)) > DOWNLOAD_BUDGET:
            return
        download.url = _encode_data_uri(download.media_type, download.content)


def _encode_data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
