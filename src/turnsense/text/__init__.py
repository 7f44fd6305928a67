"""Tokens, offsets and phrase matching."""
