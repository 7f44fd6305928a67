"""The files of an index: dialogues and their words in SQLite, vectors in LanceDB, and copies of models."""
