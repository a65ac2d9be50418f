"""The application and its main window: actions, panels and file commands."""
