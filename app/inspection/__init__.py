"""Questions put to a fitted model: what it would generate, and which rows it leans on."""
