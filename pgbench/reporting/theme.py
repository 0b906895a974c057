"""The Matplotlib settings of a figure: the report's theme, or the user's own."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import matplotlib.style
import seaborn as sns
from matplotlib.figure import Figure

TRUETYPE_FONTS: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42}
"""Journals reject the Type 3 fonts that Matplotlib embeds by default."""
THEME: dict[Any, Any] = {
    **sns.plotting_context("paper"),
    **sns.axes_style("whitegrid"),
    **TRUETYPE_FONTS,
    **dict.fromkeys(["font.size", "axes.titlesize", "axes.labelsize"], 9),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 8),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 0),
    "font.family": "DejaVu Sans",
    "grid.color": "0.9",
    "lines.linewidth": 1.4,
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # Labels are the user's text, never formulas.
}
STYLE_PREFIXES = ("axes.", "font.", "grid.", "legend.", "lines.", "text.", "xtick.", "ytick.")
"""The groups of settings in which any change means that the user has a style of their own."""


def use_theme() -> AbstractContextManager[None]:
    """Return a context that applies the theme, so that a notebook's other plots are unchanged."""
    return matplotlib.style.context(["default", THEME])


def use_user_settings() -> AbstractContextManager[None]:
    """Return a context that keeps the user's settings, and adds the theme if they have no style."""
    changed = get_changed_settings()
    has_style = any(name.startswith(STYLE_PREFIXES) for name in changed)
    defaults = TRUETYPE_FONTS if has_style else THEME
    return mpl.rc_context({name: defaults[name] for name in defaults.keys() - changed.keys()})


def get_changed_settings() -> dict[str, Any]:
    """Return the current settings that differ from Matplotlib's defaults."""
    # Reading "backend" would import pyplot.
    names = (name for name in mpl.rcParams if name != "backend")
    return {n: mpl.rcParams[n] for n in names if mpl.rcParams[n] != mpl.rcParamsDefault[n]}


class ThemedFigure(Figure):
    """A figure that is saved in the style in which it was created, and that a notebook displays.

    Matplotlib creates ticks and chooses fonts only when it draws, from the settings of that moment.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._style = {
            name: mpl.rcParams[name]
            for name in mpl.rcParams
            if name.startswith(STYLE_PREFIXES) or name in TRUETYPE_FONTS
        }

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(self._style):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png", dpi=110)
        return content.getvalue()
