"""The form of a redaction placeholder, for the packages that must not import the redactor."""

import re

PLACEHOLDER = re.compile(r"\[([A-Z][A-Z0-9_]{0,79})_([0-9]{1,9})\]")  # its groups are the type and the number
