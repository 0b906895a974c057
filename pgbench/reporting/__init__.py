"""Statistics, and the figures, tables and report page that serve any runs."""
