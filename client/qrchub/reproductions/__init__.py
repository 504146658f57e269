"""What `qrchub reproduce` can run. Each paper has a module with its `REPRODUCTIONS`."""

from qrchub.reproductions import ahmed, hayashi
from qrchub.reproductions.reproduction import Reproduction

_PAPERS: list[list[Reproduction]] = [ahmed.REPRODUCTIONS, hayashi.REPRODUCTIONS]

BY_NAME = {each.name: each for paper in _PAPERS for each in paper}
