"""The fault run: real jobs on real processes, while those are killed, frozen and restarted."""
