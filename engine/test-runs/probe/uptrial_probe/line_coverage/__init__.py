"""Records which lines of the project the passing tests ran."""
