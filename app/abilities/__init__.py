"""What a version can do, found by trying."""
