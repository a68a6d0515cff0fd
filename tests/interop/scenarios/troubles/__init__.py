"""The scenarios, in one module for each kind of trouble. catalogue.py finds every module here."""
