"""Search and explore heaps of conversations."""
