"""A job's progress, in memory that a slot shares with its worker. Posting to it wakes nobody."""

import ctypes

from qrchub_store.records import Progress

_STAGE_BYTES = 400


class ProgressBoard(ctypes.Structure):
    _fields_ = (("fraction", ctypes.c_double), ("stage", ctypes.c_char * _STAGE_BYTES))

    def post(self, fraction: float, stage: str) -> None:
        self.fraction, self.stage = fraction, stage.encode(errors="replace")[:_STAGE_BYTES]

    def read(self) -> Progress | None:
        stage = self.stage.decode(errors="ignore")
        return Progress(fraction=min(1.0, max(0.0, self.fraction)), stage=stage) if stage else None
