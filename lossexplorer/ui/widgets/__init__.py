"""Controls, dialogs and the theme."""
