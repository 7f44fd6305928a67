"""Read and write dialogues in the formats that users have.

Data that a reader omits or a writer does not support is logged as a warning, without transcript text.
"""

from turnsense.formats.catalogue import READERS, WRITERS
from turnsense.formats.reader import read
from turnsense.formats.writer import write

__all__ = ["READERS", "WRITERS", "read", "write"]
