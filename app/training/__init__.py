"""From a training request to a published version."""
