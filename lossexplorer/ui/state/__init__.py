"""The workspace and its background tasks. This package does not depend on widgets."""
