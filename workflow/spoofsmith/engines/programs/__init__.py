"""Programs that run in an engine's own environment. They import one another, and nothing else of the package."""
