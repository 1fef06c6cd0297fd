"""Test instrumentation: reports the events of a test process to Uptrial as they occur.

It runs in the project's environment, on Python 3.8 and later, so it needs nothing but the standard library, loads
little of that, and must never change what a test does.
"""
