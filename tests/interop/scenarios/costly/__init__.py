"""A seeded generator of costly but legal programs. troubles/generated.py runs them beside the bystanders."""
