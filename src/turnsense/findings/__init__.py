"""The symptom vocabulary, its practice dialogues, and reports of findings."""
