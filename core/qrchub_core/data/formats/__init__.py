"""From the bytes of a file to a `Sheet`, and from a `Sheet` to a `Table`."""
