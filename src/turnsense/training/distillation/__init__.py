"""Train a student: a small encoder under a teacher's heads, on the teacher's outputs for transcripts."""
