"""Colors, fonts and style sheets of the light and dark themes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from string import Template

from PySide6.QtCore import QSettings, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from lossexplorer.core.losses import MarginLoss
from lossexplorer.io.bundled_resources import get_resource_path

SMALL_FONT_PX = 12
NORMAL_FONT_PX = 13
LARGE_FONT_PX = 14


@dataclass(frozen=True, eq=False)
class Theme:
    is_dark: bool
    window: str
    card: str
    border: str
    outline: str
    hover: str
    text: str
    muted_text: str
    disabled_text: str
    accent: str
    accent_background: str
    danger: str
    class_colors: tuple[str, ...]  # based on the colorblind-safe palette of Okabe and Ito (2008)

    def get_loss_color(self, loss: MarginLoss) -> str:
        return loss.colors[self.is_dark]

    def blend(self, color: str, strength: float) -> QColor:
        """Interpolate from the card color to `color` by `strength`, from 0 to 1.

        The result is opaque, which is faster to paint than a translucent color.
        """
        return _blend_colors(self.card, color, strength)

    def get_region_color(self, label: int) -> QColor:
        return self.blend(self.class_colors[label], 0.13 if self.is_dark else 0.09)


LIGHT_THEME = Theme(
    is_dark=False,
    window="#f4f5f8",
    card="#ffffff",
    border="#e3e6ec",
    outline="#d0d5df",
    hover="#f0f2f6",
    text="#1c2130",
    muted_text="#626b80",
    disabled_text="#aab0bf",
    accent="#1d4ed8",
    accent_background="#e5ecfd",
    danger="#c02626",
    class_colors=(
        "#e08a00",
        "#0072b2",
        "#009e73",
        "#c85a9e",
        "#d04a00",
        "#6a4fb3",
        "#2ea3d6",
        "#8a8a00",
        "#555b69",
        "#8c510a",
    ),
)
DARK_THEME = Theme(
    is_dark=True,
    window="#12151c",
    card="#1b1f2a",
    border="#2b3140",
    outline="#3d4558",
    hover="#272d3c",
    text="#e8ebf2",
    muted_text="#9ba4b9",
    disabled_text="#5a6277",
    accent="#7ea6ff",
    accent_background="#26355a",
    danger="#ff8f8f",
    class_colors=(
        "#f5a623",
        "#56b4e9",
        "#3cc99b",
        "#ee8fc6",
        "#ff7847",
        "#ab97f0",
        "#a8e6ff",
        "#d6d64a",
        "#b8bfce",
        "#c99a66",
    ),
)
THEME_NAMES = ("system", "light", "dark")
_current_theme = LIGHT_THEME


def get_theme() -> Theme:
    return _current_theme


@contextmanager
def override_theme(theme: Theme) -> Iterator[None]:
    """Make `get_theme` return `theme` within the context."""
    global _current_theme
    previous_theme = _current_theme
    _current_theme = theme
    try:
        yield
    finally:
        _current_theme = previous_theme


def compute_fit_scale(max_scale: float, size: QSize, required_size: QSize) -> float:
    """Return the largest scale up to `max_scale` at which `required_size` fits in `size`.

    The scale is a multiple of 1/8, and at least 1.
    """
    scale = min(
        max_scale, size.width() / required_size.width(), size.height() / required_size.height()
    )
    return max(1.0, int(8 * scale) / 8)


def build_scaled_stylesheet(scale: float) -> str:
    """Return a style sheet for the controls inside a widget magnified by `scale`."""
    if scale == 1:
        return ""
    small_px = int(SMALL_FONT_PX * scale)
    normal_px = int(NORMAL_FONT_PX * scale)
    return (
        f"QLabel, QAbstractButton, QComboBox, QAbstractItemView {{ font-size: {normal_px}px; }}"
        f"#small, #note, #workings, QTabBar, QTableView, QHeaderView {{ font-size: {small_px}px; }}"
        f"QTabBar::tab {{ padding: 5px {int(5 * scale)}px; }}"
    )


def load_theme_name() -> str:
    theme_name = QSettings().value("theme")
    return str(theme_name) if theme_name in THEME_NAMES else "system"


def apply_theme(theme_name: str) -> None:
    global _current_theme
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    _current_theme = (
        DARK_THEME
        if theme_name == "dark" or (theme_name != "light" and system_is_dark)
        else LIGHT_THEME
    )
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    apply_stylesheet(application, _current_theme)


@contextmanager
def defer_stylesheet(application: QApplication) -> Iterator[None]:
    """Remove the style sheet while a window is built, and apply it afterward.

    Under a style sheet, Qt restyles a widget each time it is reparented.
    """
    application.setStyleSheet("")
    # Otherwise, menus created in the context would keep the system font.
    application.setFont(get_font(NORMAL_FONT_PX))
    try:
        yield
    finally:
        apply_stylesheet(application, _current_theme)


def apply_stylesheet(target: QApplication | QWidget, theme: Theme) -> None:
    """Apply the palette, style sheet and font of `theme` to `target`."""
    target.setPalette(_build_palette(theme))
    # Under a style sheet, children inherit the application's palette, not their parent's.
    text_rule = "QWidget { color: $text; }" if isinstance(target, QWidget) else ""
    template = Template(text_rule + get_resource_path("style.qss").read_text("utf-8"))
    icon_directory = get_resource_path("icons").as_posix()
    sizes = {"small": SMALL_FONT_PX, "normal": NORMAL_FONT_PX, "large": LARGE_FONT_PX}
    target.setStyleSheet(template.substitute(asdict(theme), icons=icon_directory, **sizes))
    # The font is set last, because setting a style sheet resets the fonts of menus.
    target.setFont(get_font(NORMAL_FONT_PX))


@cache
def get_font(size: int = SMALL_FONT_PX, *, bold: bool = False, shaped: bool = True) -> QFont:
    """Return the UI font. Without `shaped` it draws faster, but Arabic letters do not join."""
    font = QFont(_load_font_family())
    font.setPixelSize(size)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    strategy = QFont.StyleStrategy.NoSubpixelAntialias
    font.setStyleStrategy(strategy if shaped else strategy | QFont.StyleStrategy.PreferNoShaping)
    return font


@cache
def _load_font_family() -> str:
    for path in get_resource_path("fonts").glob("*.otf"):
        QFontDatabase.addApplicationFont(str(path))
    return "Inter"


@lru_cache(maxsize=4096)
def _blend_colors(base: str, color: str, strength: float) -> QColor:
    base_color = QColor(base)
    overlay_color = QColor(color)
    return QColor(
        round(base_color.red() + strength * (overlay_color.red() - base_color.red())),
        round(base_color.green() + strength * (overlay_color.green() - base_color.green())),
        round(base_color.blue() + strength * (overlay_color.blue() - base_color.blue())),
    )


def _build_palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.card), QColor(theme.card))
    role = QPalette.ColorRole
    for roles, color in (
        ((role.WindowText, role.Text, role.ButtonText), theme.text),
        ((role.Base, role.HighlightedText), theme.card),
        ((role.AlternateBase,), theme.hover),
        ((role.Highlight, role.Link, role.Accent), theme.accent),
        ((role.PlaceholderText,), theme.muted_text),
    ):
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    return palette
