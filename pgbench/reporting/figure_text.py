"""Makes a figure draw its labels literally, in any script that an installed font covers."""

import functools
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from pgbench.reporting.latex import escape_text


def prepare_text(figure: Figure) -> None:
    """Disable markup in the text of `figure`, and add fonts for the characters that need them."""
    for text in figure.findobj(Text):
        if text.get_usetex():
            text.set_text(_escape_lines(text.get_text()))
        elif text.get_text():
            text.set_parse_math(False)
            _add_fallback_fonts(text)
    # Named ticks get their text from the formatter when they are drawn. Shared axes share it.
    axis_by_ticker = {axis.major: axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)}
    for axis in axis_by_ticker.values():
        if axis.label.get_usetex() and isinstance(axis.get_major_locator(), FixedLocator):
            names = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
            axis.set_ticklabels(list(map(_escape_lines, names)))


def _escape_lines(text: str) -> str:
    return "\n".join(map(escape_text, text.splitlines()))


def _add_fallback_fonts(text: Text) -> None:
    if not text.get_text().isascii():
        font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        missing = {ord(character) for character in text.get_text() if character.isprintable()}
        families = _find_font_families(frozenset(missing - font.get_charmap().keys()))
        text.set_fontfamily([*text.get_fontfamily(), *families])


@functools.cache
def _find_font_families(code_points: frozenset[int]) -> list[str]:
    """Register installed fonts that cover `code_points`, and return their families.

    Matplotlib's own font list is cached on disk, so it lacks any font that was installed later.
    """
    if not code_points:
        return []
    families = []
    # The shortest file name of a family is usually that of its regular weight.
    paths = sorted(font_manager.findSystemFonts(), key=lambda path: (len(path), path))
    for path in [font_manager.findfont("DejaVu Sans"), *paths]:
        with suppress(OSError, RuntimeError):  # Matplotlib cannot read every font format.
            font = FT2Font(path)
            if covered := set(filter(font.get_char_index, code_points)):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                code_points -= covered
    return families
