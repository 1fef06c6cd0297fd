"""Runs of a few tests that the user starts from the editor: reruns and debugging."""
