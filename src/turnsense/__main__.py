"""`python -m turnsense`."""

from turnsense.cli import main

main()
