"""Transcripts as text: typed by hand, exported by meeting and chat tools, or in a Word document."""
