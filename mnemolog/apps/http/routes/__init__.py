"""The API's routes, a module for each part of the client."""
