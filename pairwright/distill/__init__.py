"""From a teacher's labels to a student, and the tuning of the teacher's prompt."""
