"""The API, with one module for each group of routes. A route's `name` is its OpenAPI operation id."""
