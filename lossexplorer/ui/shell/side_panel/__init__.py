"""The side panel: the list of losses and the settings forms."""
