"""Records the results of project functions and the responses of HTTP test clients."""
