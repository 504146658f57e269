"""A whole service in one file, whichever its database. docs/deployment.md has the format."""
