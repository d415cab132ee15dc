"""Answering predictions from a cache of loaded versions, in our own protocol and in other servers'."""
