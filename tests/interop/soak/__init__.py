"""The soak that tools/soak runs: three members under paced load and faults, with the promises checked as it goes."""
