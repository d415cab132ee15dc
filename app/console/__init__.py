"""The web console: two pages, and the JavaScript modules in static/ that call the API."""
