"""Each kind's `run(spec, context)`. `dispatch` picks one; `local` runs it with no service."""
